// What all the figures share. Positions are z, y, x in micrometres from the first voxel's centre.

const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const AXES = ["z", "y", "x"];
const RAMP = [[46, 78, 190], [30, 170, 200], [110, 215, 110], [250, 220, 60], [240, 80, 50]];
const HEAT = [[255, 248, 220], [253, 200, 100], [240, 120, 50], [190, 35, 50], [90, 10, 60]];

/** Append a new element. Text is only ever set as text. */
function add(parent, tag, attributes = {}, text = "") {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const child = document.createElementNS(inSvg ? "http://www.w3.org/2000/svg" : parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

/** A captioned SVG, `width` by `height` in its own units. */
function figure(parent, width, height, caption) {
  const holder = add(parent, "figure");
  const svg = add(holder, "svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "xMinYMin", role: "img" });
  svg.ariaLabel = caption;
  add(holder, "figcaption", {}, caption);
  return svg;
}

/** Call `draw` with a menu's value, now and whenever it changes. */
function onChoice(menu, draw) {
  menu.addEventListener("change", () => draw(menu.value));
  draw(menu.value);
}

/** Rows of z, y, x and radius, and whether each is joined to the row before it. */
function decodeLines(lines) {
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return { points: new Float32Array(bytes(lines.points).buffer), joined: bytes(lines.joined) };
}

/** The colour at a share of the way along a ramp, as red, green and blue. */
function shade(ramp, share) {
  const place = Math.min(Math.max(share || 0, 0), 0.9999) * (ramp.length - 1), i = Math.floor(place);
  return ramp[i].map((value, c) => Math.round(value + (ramp[i + 1][c] - value) * (place - i)));
}

function legend(holder, ramp, low, high) {
  holder.textContent = low;
  add(holder, "i", { style: `background: linear-gradient(to right, ${ramp.map((colour) => `rgb(${colour})`)})` });
  holder.append(high);
}

const formatNumber = (value) => Number(value.toPrecision(3)).toLocaleString("en");
const formatLength = (um) => (um >= 1000 ? `${formatNumber(um / 1000)} mm` : `${formatNumber(um)} µm`);
const others = (axis) => [0, 1, 2].filter((other) => other !== axis);
const facing = (axis) => `${AXES[others(axis)[1]]} to the right, ${AXES[others(axis)[0]]} down`;

/** The greatest 1, 2 or 5 times a power of ten that is at most `value`. */
function roundDown(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((factor) => factor * power <= value) ?? 1);
}
