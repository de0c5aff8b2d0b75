// The 3-D view. Vessels are drawn as rows of shaded spheres into a depth buffer, so that it needs no WebGL.

const canvas = find("#view-3d canvas"), pen = canvas.getContext("2d");
const { points, joined } = decodeLines(data.view_3d.lines), count = joined.length;
const frame = pen.createImageData(canvas.width, canvas.height), pixels = new Uint32Array(frame.data.buffer);
const depths = new Float32Array(pixels.length), colours = new Uint8Array(3 * count), onScreen = new Float32Array(4 * count);
const AXIS_COLOURS = ["#7f9bff", "#5fdc6e", "#ff6b6b"], BACKGROUND = 0xff1c1410, THINNEST_PIXELS = 0.75;
const HOME = { turn: 0.5, tilt: -0.4, zoom: 1, right: 0, down: 0 };
let view = { ...HOME }, waiting = false;

const [lowest, highest] = [Math.min, Math.max].map((best) =>
  [0, 1, 2].map((axis) => points.reduce((so, value, i) => (i % 4 === axis ? best(so, value) : so), points[axis] ?? 0)),
);
const centre = lowest.map((low, axis) => (low + highest[axis]) / 2);
const reach = Math.hypot(...highest.map((high, axis) => high - centre[axis])) || 1;

/** What a step along z, y and x adds to a place on the screen: right, down and away. */
function basis({ turn, tilt }) {
  const [c, s, C, S] = [Math.cos(turn), Math.sin(turn), Math.cos(tilt), Math.sin(tilt)];
  return [[s, S * c, C * c], [0, C, -S], [c, -S * s, -C * s]];
}

function sphere(x, y, depth, radius, colour, light) {
  const { width, height } = frame, [red, green, blue] = [colours[colour], colours[colour + 1], colours[colour + 2]];
  const right = Math.min(x + radius, width - 1), bottom = Math.min(y + radius, height - 1);
  for (let row = Math.max(Math.ceil(y - radius), 0); row <= bottom; row++) {
    for (let column = Math.max(Math.ceil(x - radius), 0); column <= right; column++) {
      const rise = Math.sqrt(radius * radius - (column - x) ** 2 - (row - y) ** 2), pixel = row * width + column;
      if (!(depth - rise < depths[pixel])) continue;
      depths[pixel] = depth - rise;
      const lit = light * (0.3 + (0.7 * rise) / radius);
      pixels[pixel] = 0xff000000 | ((blue * lit) << 16) | ((green * lit) << 8) | (red * lit);
    }
  }
}

const along = (index, share) => onScreen[index] + (onScreen[index + 4] - onScreen[index]) * share;

function draw() {
  const axes = basis(view), scale = (view.zoom * 0.56 * frame.height) / reach;
  const middle = [frame.width / 2 + view.right, frame.height / 2 + view.down, 0];
  for (let i = 0; i < 4 * count; i += 4) {
    const z = points[i] - centre[0], y = points[i + 1] - centre[1], x = points[i + 2] - centre[2];
    for (let k = 0; k < 3; k++) onScreen[i + k] = middle[k] + scale * (z * axes[0][k] + y * axes[1][k] + x * axes[2][k]);
    onScreen[i + 3] = Math.max(points[i + 3] * scale, THINNEST_PIXELS);
  }
  pixels.fill(BACKGROUND);
  depths.fill(Infinity);
  for (let i = 1; i < count; i++) {
    if (!joined[i]) continue;
    const a = 4 * i - 4, b = 4 * i, dx = onScreen[b] - onScreen[a], dy = onScreen[b + 1] - onScreen[a + 1];
    const steps = Math.ceil(Math.sqrt(dx * dx + dy * dy) / Math.max(onScreen[b + 3] / 3, 1)) || 1;
    const light = Math.min(0.8 - (0.45 * onScreen[b + 2]) / scale / reach, 1);
    for (let step = joined[i - 1]; step <= steps; step++) {
      const share = step / steps;
      sphere(along(a, share), along(a + 1, share), along(a + 2, share), along(a + 3, share), 3 * i, light);
    }
  }
  pen.putImageData(frame, 0, 0);
  annotate(axes, scale);
  waiting = false;
}

function annotate(axes, scale) {
  const stroke = (x, y, dx, dy, colour, label, labelX, labelY) => {
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: 2, font: "14px sans-serif", textAlign: "center" });
    pen.stroke(new Path2D(`M${x} ${y}l${dx} ${dy}`));
    pen.fillText(label, x + labelX, y + labelY);
  };
  axes.forEach(([x, y], axis) => stroke(60, frame.height - 60, 32 * x, 32 * y, AXIS_COLOURS[axis], AXES[axis], 44 * x, 44 * y + 4));
  const bar = roundDown(150 / scale);
  if (count) stroke(frame.width - 30, frame.height - 25, -bar * scale, 0, "#fff", formatLength(bar), (-bar * scale) / 2, -8);
}

function change(changes) {
  view = { ...view, ...changes };
  if (!waiting) requestAnimationFrame(draw);
  waiting = true;
}

function colourBy(choice) {
  const holder = find("#view-3d .legend"), radii = points.filter((value, i) => i % 4 === 3 && value > 0).sort();
  const thin = radii[Math.floor(0.01 * radii.length)] ?? 1;
  const wide = Math.max(radii[Math.floor(0.995 * radii.length)] ?? 1, 1.5 * thin);
  for (let i = 1; i < count; i++) {
    const step = [2, 1, 0].map((axis) => Math.abs(points[4 * i + axis] - points[4 * i - 4 + axis]));
    const byRadius = choice === "radius" && shade(RAMP, Math.log(points[4 * i + 3] / thin) / Math.log(wide / thin));
    colours.set(byRadius || step.map((part) => 50 + (205 * part) / Math.max(...step, 1e-9)), 3 * i);
  }
  if (choice === "radius") legend(holder, RAMP, formatLength(thin), `${formatLength(wide)}, on a log scale`);
  else holder.textContent = "red along x, green along y, blue along z";
  change({});
}

canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
canvas.addEventListener("pointermove", ({ buttons, shiftKey, movementX: x, movementY: y }) => {
  if (buttons && shiftKey) change({ right: view.right + x, down: view.down + y });
  else if (buttons) change({ turn: view.turn - x / 150, tilt: view.tilt - y / 150 });
});
canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  const zoom = Math.min(Math.max(view.zoom * Math.exp(-event.deltaY / 400), 0.3), 30), factor = zoom / view.zoom;
  change({ zoom, right: view.right * factor, down: view.down * factor });
});
canvas.addEventListener("dblclick", () => change(HOME));
onChoice(find("#view-3d select"), colourBy);

const ranges = AXES.map((name, axis) => `${name} ${formatLength(lowest[axis])} to ${formatLength(highest[axis])}`);
find("#view-3d .notice").textContent = [
  !count && "No vessels were found.",
  !data.view_3d.whole && `This is a block from the middle of the volume: ${ranges.join(", ")}.`,
  data.view_3d.least_radius_um && `Segments under ${formatLength(data.view_3d.least_radius_um)} in radius are left out of this view.`,
].filter(Boolean).join(" ");
