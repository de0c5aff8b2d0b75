// Menus, buttons, the pointer and the keyboard.

const ZOOM_STEP = 1.5, KEY_STEP_PIXELS = 30, TOOLTIP_GAP_PIXELS = 14;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const tooltip = find("#tooltip");

/** Call `draw` with a control's value, now and whenever it changes. */
function onChoice(control, draw) {
  control.addEventListener(control.type === "range" ? "input" : "change", () => draw(control.value));
  draw(control.value);
}

function addButton(parent, text, name, act) {
  add(parent, "button", { type: "button", title: name, "aria-label": name }, text).addEventListener("click", act);
}

/** Where an event happened, in an SVG's own pixels. */
function pointerIn(svg, { clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
  return [x, y];
}

/** Show the lines of text that `describe` gives for the pointer's x and y, if any. `leave` is called when it goes. */
function onPointing(svg, describe, leave) {
  const show = (event) => {
    const lines = describe(...pointerIn(svg, event)), page = document.documentElement;
    Object.assign(tooltip, { hidden: !lines, textContent: lines?.join("\n") });
    const beside = (at, size, room) =>
      at + TOOLTIP_GAP_PIXELS + size < room ? at + TOOLTIP_GAP_PIXELS : Math.max(at - TOOLTIP_GAP_PIXELS - size, 0);
    tooltip.style.left = `${beside(event.clientX, tooltip.offsetWidth, page.clientWidth) + scrollX}px`;
    tooltip.style.top = `${beside(event.clientY, tooltip.offsetHeight, page.clientHeight) + scrollY}px`;
  };
  svg.addEventListener("pointerdown", show);
  svg.addEventListener("pointermove", (event) => (event.buttons ? hideTooltip() : show(event)));
  svg.addEventListener("pointerleave", ({ pointerType }) => {
    if (pointerType === "touch") return; // a finger leaves as soon as it has tapped
    hideTooltip();
    leave?.();
  });
}

const hideTooltip = () => (tooltip.hidden = true);

/**
 * Steer a figure by pointer, keys and buttons. `drag` takes pixels to the right, pixels down and whether Shift is held.
 * `zoom` takes a factor and, unless it is the middle, the x and y that stay in place.
 */
function onSteering({ svg, tools }, { drag, zoom, reset }) {
  let last;
  set(svg, { tabindex: 0 });
  svg.addEventListener("pointerdown", (event) => {
    svg.setPointerCapture(event.pointerId);
    last = pointerIn(svg, event);
  });
  svg.addEventListener("pointermove", (event) => {
    if (!svg.hasPointerCapture(event.pointerId)) return;
    const now = pointerIn(svg, event);
    drag(now[0] - last[0], now[1] - last[1], event.shiftKey);
    last = now;
  });
  svg.addEventListener("dblclick", reset);
  svg.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    hideTooltip();
    zoom(Math.exp(-event.deltaY / 400), pointerIn(svg, event));
  });
  const closer = () => zoom(ZOOM_STEP), further = () => zoom(1 / ZOOM_STEP);
  svg.addEventListener("keydown", (event) => {
    const move = ARROWS[event.key] && (() => drag(...ARROWS[event.key].map((way) => way * KEY_STEP_PIXELS), event.shiftKey));
    const act = move ?? { "+": closer, "=": closer, "-": further, 0: reset, Home: reset }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    hideTooltip();
    act();
  });
  addButton(tools, "+", "Zoom in", closer);
  addButton(tools, "−", "Zoom out", further);
  addButton(tools, "Reset", "Reset the view", reset);
}
