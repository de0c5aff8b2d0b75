// A figure of a box seen along one axis, with axes in micrometres and a scale bar.

const MARGIN = { left: 62, right: 10, top: 20, bottom: 36 }, NARROWEST_FRAME = 50, MOST_ZOOM = 40;

class FlatView {
  /** `paint` is called with an empty group whenever the view is drawn. */
  constructor(parent, { axis, low, high, title = "", width = 540, canZoom = true, paint = () => {} }) {
    const [down, right] = others(axis), extents = [right, down].map((other) => high[other] - low[other]);
    const room = width - MARGIN.left - MARGIN.right, wholeScale = room / Math.max(...extents);
    const [frameWidth, frameHeight] = [room, Math.max(extents[1] * wholeScale, NARROWEST_FRAME)];
    Object.assign(this, { axis, low, high, wholeScale, paint, shownAxes: [right, down], images: new Map() });
    this.frame = { x: MARGIN.left, y: MARGIN.top, width: frameWidth, height: frameHeight };
    this.keyTop = MARGIN.top + frameHeight + MARGIN.bottom;
    this.figure = figure(parent, width, this.keyTop, title);

    const { svg } = this.figure, clip = newId();
    add(add(svg, "clipPath", { id: clip }), "rect", this.frame);
    const clipped = add(svg, "g", { "clip-path": `url(#${clip})`, fill: "none", "stroke-linejoin": "round" });
    [this.backdrop, this.drawing] = [add(clipped, "g"), add(clipped, "g")];
    this.highlight = add(clipped, "path", { class: "highlight", stroke: "#00d5ff", "stroke-width": 3 });
    [this.scales, this.key] = [add(svg, "g"), add(svg, "g")];
    add(svg, "rect", { ...this.frame, class: "frame", fill: "none", stroke: INK, "stroke-width": 0.6 });

    this.#lookAt([0, 0], wholeScale);
    if (!canZoom) return;
    onSteering(this.figure, {
      drag: (...pixels) => this.#show(this.centre.map((value, k) => value - pixels[k] / this.scale), this.scale),
      zoom: (factor, at) => this.#zoom(factor, at),
      reset: () => this.#show(this.centre, wholeScale),
    });
  }

  /** The x and y of a position. */
  project = (position) => {
    const { x, y, width, height } = this.frame, [right, down] = this.shownAxes;
    return [
      x + width / 2 + (position[right] - this.centre[0]) * this.scale,
      y + height / 2 + (position[down] - this.centre[1]) * this.scale,
    ];
  };

  /** The position at x and y, which has no value along the direction of view. */
  locate(x, y) {
    const { frame, shownAxes: [right, down] } = this, position = [];
    position[right] = this.centre[0] + (x - frame.x - frame.width / 2) / this.scale;
    position[down] = this.centre[1] + (y - frame.y - frame.height / 2) / this.scale;
    return position;
  }

  /** The attributes of a rectangle that covers a box. */
  rectangle({ low, high }) {
    const [[x, y], [farX, farY]] = [low, high].map(this.project);
    return { x, y, width: farX - x, height: farY - y };
  }

  addImage(attributes, box = this) {
    const image = add(this.backdrop, "image", { ...attributes, preserveAspectRatio: "none" });
    this.images.set(image, box);
    return image;
  }

  /** Replace the key, which is drawn by a function such as `addKey` that returns its height. */
  setKey(draw) {
    this.key.replaceChildren();
    this.figure.resize(this.keyTop + draw(this.key, this.frame.x, this.keyTop, this.frame.width));
  }

  /** `describe` takes the position and the x and y of a pointer that is over the box. */
  onPointing(describe) {
    const { frame } = this, leave = () => set(this.highlight, { d: "" });
    const describeInside = (x, y) => {
      const position = this.locate(x, y);
      const inFrame = x >= frame.x && x < frame.x + frame.width && y >= frame.y && y < frame.y + frame.height;
      const inBox = position.every((value, axis) => value >= this.low[axis] && value < this.high[axis]);
      leave();
      return inFrame && inBox ? describe(position, x, y) : undefined;
    };
    onPointing(this.figure.svg, describeInside, leave);
  }

  /** The point of some steps that is under the pointer, if any. Its segment is highlighted. */
  pick(lines, steps, x, y) {
    const i = lines.pick(steps, this, x, y);
    if (i !== undefined) set(this.highlight, { d: lines.path(lines.sameSegment(steps, i), this.project) });
    return i;
  }

  draw() {
    for (const [image, box] of this.images) set(image, this.rectangle(box));
    set(this.highlight, { d: "" });
    this.drawing.replaceChildren();
    this.paint(this.drawing);
    this.#drawScales();
  }

  #zoom(factor, at) {
    const scale = clamp(this.scale * factor, this.wholeScale, MOST_ZOOM * this.wholeScale);
    const fixed = at ? this.shownAxes.map((axis) => this.locate(...at)[axis]) : this.centre;
    this.#show(this.centre.map((value, k) => fixed[k] + ((value - fixed[k]) * this.scale) / scale), scale);
  }

  #show(centre, scale) {
    this.#lookAt(centre, scale);
    this.draw();
  }

  /** As near to `centre` as keeps the frame within the box. A box that is smaller starts at the frame's corner. */
  #lookAt(centre, scale) {
    this.scale = scale;
    this.centre = this.shownAxes.map((axis, k) => {
      const half = [this.frame.width, this.frame.height][k] / 2 / scale;
      return Math.max(Math.min(centre[k], this.high[axis] - half), this.low[axis] + half);
    });
  }

  #drawScales() {
    const { scales, frame: { x, y, width, height }, shownAxes: [right, down] } = this, bottom = y + height;
    const [first, last] = [this.locate(x, y), this.locate(x + width, bottom)];
    const format = (um) => um.toLocaleString("en", { signDisplay: "negative" });
    const step = roundDown((2.5 * Math.max(widthOf(formatCoordinate(last[right])), 40)) / this.scale);
    const ticks = (axis) => multiples(step, first[axis], Math.min(last[axis], this.high[axis]));
    scales.replaceChildren();
    for (const um of ticks(right)) {
      const [across] = this.project([um, um, um]), half = widthOf(format(um)) / 2;
      add(scales, "path", { d: `M${across} ${bottom}v4`, stroke: INK });
      add(scales, "text", { x: Math.min(across, x + width + MARGIN.right - half), y: bottom + 15, "text-anchor": "middle" }, format(um));
    }
    for (const um of ticks(down)) {
      const [, level] = this.project([um, um, um]);
      add(scales, "path", { d: `M${x} ${level}h-4`, stroke: INK });
      add(scales, "text", { x: x - 6, y: level + 4, "text-anchor": "end" }, format(um));
    }
    add(scales, "text", { x, y: bottom + 30 }, `${AXES[right]} (µm)`);
    add(scales, "text", { transform: `translate(11 ${y + height / 2}) rotate(-90)`, "text-anchor": "middle" }, `${AXES[down]} (µm)`);
    addScaleBar(scales, x + width, bottom + 30, this.scale, width / 4);
  }
}
