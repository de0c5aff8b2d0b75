// Centrelines over projections of the image.

const WIDTH_MARK_SPACING_PIXELS = 7;
const INSIDE = { stroke: "#ff3d71", "stroke-width": 1.3, "stroke-linecap": "round" };
const OUTSIDE = { stroke: "#ffb020", "stroke-width": 1.3, "stroke-dasharray": "2 2.5" };
const SLAB_KEYS = {
  centrelines: [["centreline in these planes", INSIDE], ["centreline just outside them", OUTSIDE]],
  widths: [["measured diameter", INSIDE]],
  "the image alone": [],
};

/** A picture of some planes, with the vessels that show in them. `menu` chooses one of SLAB_KEYS. */
class SlabView {
  constructor(parent, menu, lines, { axis, low, high }, imageBox) {
    Object.assign(this, { lines, menu, inside: [], outside: [] });
    this.view = new FlatView(parent, { axis, low, high, paint: (group) => this.#paint(group) });
    this.image = this.view.addImage({}, imageBox);
    this.view.onPointing((position, x, y) => this.#describe(position, x, y));
    onChoice(menu, (choice) => {
      this.view.setKey((...where) => addKey(...where, SLAB_KEYS[choice]));
      this.view.draw();
    });
  }

  /** Show the traced planes from `start` up to `stop`, whose projection is at the address `href`. */
  show(start, stop, href) {
    const { lines, view } = this, { axis } = view;
    const [from, to] = (this.depths = [start, stop].map((index) => cornerOf([index, index, index])[axis]));
    [this.inside, this.outside] = [[], []];
    for (const i of lines.steps) {
      const [a, b] = [lines.points[4 * i - 4 + axis], lines.points[4 * i + axis]];
      const gap = Math.max(from - Math.max(a, b), Math.min(a, b) - to);
      if (gap <= 0) this.inside.push(i);
      else if (gap <= lines.points[4 * i + 3] + pictures.reach[axis]) this.outside.push(i);
    }
    set(this.image, { href });
    view.figure.retitle(formatPlanes(axis, start, stop));
    view.draw();
  }

  #paint(group) {
    const { lines, view, menu } = this;
    if (menu.value === "widths") add(group, "path", { ...INSIDE, d: this.#widthMarks() });
    if (menu.value !== "centrelines") return;
    add(group, "path", { ...OUTSIDE, d: lines.path(this.outside, view.project) });
    add(group, "path", { ...INSIDE, d: lines.path(this.inside, view.project) });
  }

  /** A path of strokes across the vessels, each as long as the diameter there. */
  #widthMarks() {
    const { lines, view } = this;
    let path = "", [lastX, lastY] = [Infinity, Infinity];
    for (const i of this.inside) {
      const [x, y] = view.project(lines.point(i));
      if (Math.hypot(x - lastX, y - lastY) < WIDTH_MARK_SPACING_PIXELS) continue;
      const [before, after] = [i - 1, lines.joined[i + 1] ? i + 1 : i].map((k) => view.project(lines.point(k)));
      const angle = Math.atan2(after[1] - before[1], after[0] - before[0]), radius = lines.point(i)[3] * view.scale;
      const [dx, dy] = [-Math.sin(angle) * radius, Math.cos(angle) * radius];
      path += `M${(x - dx).toFixed(1)} ${(y - dy).toFixed(1)}l${(2 * dx).toFixed(1)} ${(2 * dy).toFixed(1)}`;
      [lastX, lastY] = [x, y];
    }
    return path;
  }

  #describe(position, x, y) {
    const i = this.view.pick(this.lines, [...this.inside, ...this.outside], x, y);
    position[this.view.axis] = this.depths;
    return i === undefined ? [formatPlace(position)] : this.lines.describe(i);
  }
}

function fillSlabMenu(menu) {
  for (const choice of Object.keys(SLAB_KEYS)) add(menu, "option", {}, choice);
  return menu;
}

function showSlabs() {
  const menu = fillSlabMenu(find("#slabs select"));
  find("#slabs .notice").textContent = pictures.note;
  for (const { axis, start, stop, image, lines } of pictures.slabs) {
    const box = { axis, low: cornerOf(start), high: cornerOf(stop) };
    new SlabView(find("#slabs .row"), menu, new Lines(lines), box).show(start[axis], stop[axis], image);
  }
}

showSlabs();
