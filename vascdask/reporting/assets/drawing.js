// What all the figures share. Positions are z, y, x in micrometres, in the coordinates of the result's tables.
// A figure is an SVG that holds its own title, scale and key and needs no style sheet, so it can be saved as it is.

const find = (selector) => document.querySelector(selector);
const [data, pictures] = ["#data", "#pictures"].map((id) => JSON.parse(find(id).textContent));

const AXES = ["z", "y", "x"];
const RAMP = [[46, 78, 190], [30, 170, 200], [110, 215, 110], [250, 220, 60], [240, 80, 50]];
const HEAT = [[255, 248, 220], [253, 200, 100], [240, 120, 50], [190, 35, 50], [90, 10, 60]];
const INK = "#39424f", FONT = "Arial, Helvetica, sans-serif", FONT_SIZE = 11, LINE_HEIGHT = 15;
const COLOUR_BAR_HEIGHT = 44;

// Numbers

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const others = (axis) => [0, 1, 2].filter((other) => other !== axis);
const quantile = (sorted, share) => sorted[Math.floor(share * sorted.length)];

/** The greatest 1, 2 or 5 times a power of ten that is at most `value`. */
function roundDown(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((factor) => factor * power <= value) ?? 1);
}

/** The multiples of `step` from `low` to `high`. */
function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** The corner at which a traced voxel starts. */
const cornerOf = (voxel) => voxel.map((index, axis) => data.origin[axis] + (index - 0.5) * data.voxel_size[axis]);
const VOLUME = { low: cornerOf([0, 0, 0]), high: cornerOf(data.shape) };

// Text

const formatNumber = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const formatLength = (um) => `${formatNumber(um)} µm`;

/** To about a tenth of a voxel. */
function formatCoordinate(um) {
  const digits = clamp(1 - Math.round(Math.log10(Math.min(...data.voxel_size))), 0, 6);
  return um.toLocaleString("en", { maximumFractionDigits: digits, signDisplay: "negative" });
}

/** Such as "x 318, y 246, z 47.5 to 67.5 µm". Each of z, y and x is a number, a range, or missing. */
function formatPlace(place) {
  const part = (axis) => `${AXES[axis]} ${[place[axis]].flat().map(formatCoordinate).join(" to ")}`;
  return `${[2, 1, 0].filter((axis) => place[axis] !== undefined).map(part).join(", ")} µm`;
}

/** Traced planes along an axis, numbered in the whole volume as `--roi` takes them. */
function formatPlanes(axis, start, stop) {
  const place = [];
  place[axis] = [start, stop].map((index) => cornerOf([index, index, index])[axis]);
  const [from, to] = [start, stop].map((index) => index + data.first_voxel[axis]);
  return `${to - from > 1 ? `Planes ${AXES[axis]} ${from}:${to}` : `Plane ${AXES[axis]} = ${from}`} (${formatPlace(place)})`;
}

const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${FONT_SIZE}px ${FONT}` });
const widthOf = (text) => ruler.measureText(text).width;

/** Break text into lines of at most this width, at spaces where it has any. */
function wrap(text, width) {
  const lines = [""];
  for (const word of text.split(" ").flatMap((word) => (widthOf(word) > width ? [...word, " "] : `${word} `))) {
    if (widthOf((lines.at(-1) + word).trim()) > width) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines.map((line) => line.trim());
}

// Elements

/** Append a new element. Text is only ever set as text. */
function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS(tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, tag);
  child.textContent = text;
  return parent.appendChild(set(child, attributes));
}

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "href") element.setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", value); // as editors need it
    else element.setAttribute(name, value);
  }
  return element;
}

let idCount = 0;
const newId = () => `part-${idCount++}`;

/** An SVG of this size in CSS pixels, over a row of tools. `paintBehind` is as for `copyToSave`. */
function figure(parent, width, height, title, paintBehind) {
  const holder = add(parent, "figure");
  const svg = add(holder, "svg", { role: "img", fill: INK, "font-family": FONT, "font-size": FONT_SIZE });
  const heading = add(svg, "text", { x: 2, y: 13, "font-weight": "bold" }), tools = add(holder, "div", { class: "tools" });
  const resize = (newHeight) => set(svg, { viewBox: `0 0 ${width} ${newHeight}` });
  const retitle = (text) => set(svg, { "aria-label": (heading.textContent = text) });
  resize(height);
  retitle(title);
  addSaveButtons(tools, svg, paintBehind);
  return { holder, svg, tools, resize, retitle };
}

// Scales and keys

/** The colour at a share of the way along a ramp, as red, green and blue. */
function shade(ramp, share) {
  const place = clamp(share || 0, 0, 0.9999) * (ramp.length - 1), i = Math.floor(place);
  return ramp[i].map((value, c) => Math.round(value + (ramp[i + 1][c] - value) * (place - i)));
}

/** A bar of a round length that ends at x, y, with its length written before it. `scale` is in pixels per µm. */
function addScaleBar(parent, x, y, scale, longest, colour = INK) {
  const length = roundDown(longest / scale), bar = add(parent, "g", { class: "scale-bar", fill: colour });
  add(bar, "rect", { x: x - length * scale, y: y - 5, width: length * scale, height: 3 });
  add(bar, "text", { x: x - length * scale - 5, y, "text-anchor": "end" }, formatLength(length));
}

/** A ramp under its label, with `ticks` as pairs of a share and a text. It is COLOUR_BAR_HEIGHT high. */
function addColourBar(parent, x, y, width, { ramp, label, ticks }) {
  const id = newId(), bar = add(parent, "g", { class: "colour-bar" }), gradient = add(bar, "linearGradient", { id });
  ramp.forEach((colour, i) => add(gradient, "stop", { offset: i / (ramp.length - 1), "stop-color": `rgb(${colour})` }));
  add(bar, "text", { x, y: y + 11 }, label);
  add(bar, "rect", { x, y: y + 16, width, height: 10, fill: `url(#${id})` });
  for (const [share, text] of ticks) {
    const anchor = { 0: "start", 1: "end" }[share] ?? "middle";
    add(bar, "path", { d: `M${x + share * width} ${y + 26}v3`, stroke: INK });
    add(bar, "text", { x: x + share * width, y: y + 40, "text-anchor": anchor }, text);
  }
}

/** Rows of `entries`, each a text and the attributes of a sample of line. Returns the key's height. */
function addKey(parent, left, top, width, entries) {
  const key = add(parent, "g", { class: "key" }), indent = 24;
  let x = 0, y = top + FONT_SIZE;
  for (const [text, line] of entries) {
    const lines = wrap(text, width - indent), room = lines.length > 1 ? width : indent + widthOf(text);
    if (x && x + room > width) [x, y] = [0, y + LINE_HEIGHT];
    add(key, "path", { d: `M${left + x} ${y - 4}h${indent - 5}`, ...line });
    lines.forEach((part, i) => add(key, "text", { x: left + x + indent, y: y + i * LINE_HEIGHT }, part));
    [x, y] = [x + room + 14, y + (lines.length - 1) * LINE_HEIGHT];
  }
  return y + 6 - top;
}
