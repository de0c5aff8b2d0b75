// The 3-D view. Vessels are drawn as rows of shaded spheres into a depth buffer, so that it needs no WebGL.

const SCENE = { y: MARGIN.top, width: 1120, height: 620 }, HOME = { turn: 0.5, tilt: -0.4, zoom: 1, right: 0, down: 0 };
const AXIS_COLOURS = ["#7f9bff", "#5fdc6e", "#ff6b6b"], BACKGROUND = 0xff1c1410, THINNEST_PIXELS = 0.75;
const SHOWN_QUANTILES = [0.01, 0.995], PIXELS_PER_RADIAN = 150, UNKNOWN_COLOUR = [150, 150, 150];
const bounds = boundsOf(graph.points), centre = bounds.low.map((low, axis) => (low + bounds.high[axis]) / 2);
const graphRadius = Math.hypot(...bounds.high.map((high, axis) => high - centre[axis])) || 1;

/** What a step along z, y and x adds to a place on the screen: right, down and away. */
function basis({ turn, tilt }) {
  const [c, s, C, S] = [Math.cos(turn), Math.sin(turn), Math.cos(tilt), Math.sin(tilt)];
  return [[s, S * c, C * c], [0, C, -S], [c, -S * s, -C * s]];
}

/** Pixels per µm. */
const scaleOf = (camera) => (camera.zoom * 0.56 * SCENE.height) / graphRadius;

/** An image of the scene, at `density` dots to a pixel, and for each dot the point that it shows or -1. */
class Raster {
  constructor(density) {
    this.density = density;
    this.image = new ImageData(Math.round(SCENE.width * density), Math.round(SCENE.height * density));
    this.dots = new Uint32Array(this.image.data.buffer);
    [this.depths, this.owners] = [new Float32Array(this.dots.length), new Int32Array(this.dots.length)];
    this.placed = new Float32Array(graph.points.length); // each point's right, down, away and radius, in dots
  }

  /** `colours` has red, green and blue for each step. */
  draw(camera, colours) {
    const { density, placed } = this, { points, joined } = graph, axes = basis(camera), scale = density * scaleOf(camera);
    const middle = [SCENE.width / 2 + camera.right, SCENE.height / 2 + camera.down, 0].map((value) => density * value);
    for (let i = 0; i < points.length; i += 4) {
      const z = points[i] - centre[0], y = points[i + 1] - centre[1], x = points[i + 2] - centre[2];
      for (let k = 0; k < 3; k++) placed[i + k] = middle[k] + scale * (z * axes[0][k] + y * axes[1][k] + x * axes[2][k]);
      placed[i + 3] = Math.max(points[i + 3] * scale, density * THINNEST_PIXELS);
    }
    this.dots.fill(BACKGROUND);
    this.depths.fill(Infinity);
    this.owners.fill(-1);
    const along = (index, share) => placed[index] + (placed[index + 4] - placed[index]) * share;
    for (const i of graph.steps) {
      const a = 4 * i - 4, b = 4 * i, length = Math.hypot(placed[b] - placed[a], placed[b + 1] - placed[a + 1]);
      const count = Math.ceil(length / Math.max(placed[b + 3] / 3, 1)) || 1;
      const light = Math.min(0.8 - (0.45 * placed[b + 2]) / scale / graphRadius, 1);
      const red = light * colours[3 * i], green = light * colours[3 * i + 1], blue = light * colours[3 * i + 2];
      for (let k = joined[i - 1]; k <= count; k++) {
        const share = k / count, owner = share < 0.5 ? i - 1 : i;
        this.#sphere(along(a, share), along(a + 1, share), along(a + 2, share), along(a + 3, share), red, green, blue, owner);
      }
    }
    return this.image;
  }

  #sphere(x, y, depth, radius, red, green, blue, owner) {
    const { dots, depths, owners, image: { width, height } } = this;
    const right = Math.min(x + radius, width - 1), bottom = Math.min(y + radius, height - 1);
    for (let row = Math.max(Math.ceil(y - radius), 0); row <= bottom; row++) {
      for (let column = Math.max(Math.ceil(x - radius), 0); column <= right; column++) {
        const rise = Math.sqrt(radius * radius - (column - x) ** 2 - (row - y) ** 2), dot = row * width + column;
        if (!(depth - rise < depths[dot])) continue;
        const lit = 0.3 + (0.7 * rise) / radius;
        depths[dot] = depth - rise;
        owners[dot] = owner;
        dots[dot] = 0xff000000 | ((blue * lit) << 16) | ((green * lit) << 8) | (red * lit);
      }
    }
  }

  /** The point that shows nearest to a dot, if any is near. */
  pick(x, y) {
    const { width, height } = this.image, around = (value, size) =>
      multiples(1, Math.max(value - PICKING_PIXELS, 0), Math.min(value + PICKING_PIXELS, size - 1));
    let found, least = PICKING_PIXELS;
    for (const row of around(y, height)) {
      for (const column of around(x, width)) {
        const owner = this.owners[row * width + column], distance = Math.hypot(column - x, row - y);
        if (owner >= 0 && distance < least) [found, least] = [owner, distance];
      }
    }
    return found;
  }
}

// Each way of colouring gives the colour of step i, and a `bar` or the `entries` of a key.

function colourByDiameter() {
  const diameters = graph.points.filter((value, i) => i % 4 === 3 && value > 0).map((radius) => 2 * radius).sort();
  const [thin = 1, wide = 1] = SHOWN_QUANTILES.map((share) => quantile(diameters, share));
  const top = Math.max(wide, 1.5 * thin), range = Math.log(top / thin), isCut = diameters.at(-1) > top;
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => [share, formatNumber(thin * Math.exp(share * range))]);
  ticks[0][1] = `≤ ${ticks[0][1]}`;
  if (isCut) ticks[4][1] = `≥ ${ticks[4][1]}`;
  const [first, last] = SHOWN_QUANTILES.map((share) => formatNumber(100 * share));
  const ends = isCut ? ` to ${last}; the widest is ${formatLength(diameters.at(-1))}` : "";
  const label = `Diameter (µm${data.shrinkage === 1 ? "" : ", as imaged"}), on a log scale from percentile ${first}${ends}`;
  return { of: (i) => shade(RAMP, Math.log((2 * graph.points[4 * i + 3]) / thin) / range), bar: { ramp: RAMP, label, ticks } };
}

function colourByDirection() {
  const colourOf = (step) => step.map((part) => 50 + (205 * part) / Math.max(...step, 1e-9));
  const entry = (axis) => [`along ${AXES[axis]}`, { stroke: `rgb(${colourOf([2, 1, 0].map((k) => +(k === axis)))})`, "stroke-width": 8 }];
  return {
    of: (i) => colourOf([2, 1, 0].map((axis) => Math.abs(graph.points[4 * i + axis] - graph.points[4 * i - 4 + axis]))),
    entries: [2, 1, 0].map(entry),
  };
}

function colourByConfidence() {
  const ramp = [...RAMP].reverse(), ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => [share, formatNumber(share)]);
  const of = (i) => (Number.isNaN(graph.value("confidence", i)) ? UNKNOWN_COLOUR : shade(ramp, graph.value("confidence", i)));
  return { of, bar: { ramp, label: "Confidence in the segment, from 0 to 1", ticks } };
}

function drawCompass(group, camera) {
  const bottom = SCENE.y + SCENE.height;
  group.replaceChildren();
  basis(camera).forEach(([x, y], axis) => {
    const arm = add(group, "g", { transform: `translate(60 ${bottom - 60})`, fill: AXIS_COLOURS[axis] });
    add(arm, "path", { d: `M0 0l${32 * x} ${32 * y}`, stroke: AXIS_COLOURS[axis], "stroke-width": 2 });
    add(arm, "text", { x: 44 * x, y: 44 * y + 4, "text-anchor": "middle" }, AXES[axis]);
  });
  if (graph.steps.length) addScaleBar(group, SCENE.width - 30, bottom - 22, scaleOf(camera), 150, "#fff");
}

function show3d() {
  const raster = new Raster(1), colours = new Uint8Array(3 * graph.joined.length), keyTop = SCENE.y + SCENE.height + 4;
  let camera = HOME, isWaiting = false;
  const paintBehind = (group) => add(group, "image", { ...SCENE, href: toDataUrl(new Raster(DOTS_PER_PIXEL).draw(camera, colours)) });
  const scene = figure(find("#view-3d .scene"), SCENE.width, keyTop + COLOUR_BAR_HEIGHT, "", paintBehind);
  const canvas = add(scene.holder, "canvas", { width: SCENE.width, height: SCENE.height });
  canvas.style.marginTop = `${(100 * SCENE.y) / SCENE.width}%`;
  const [compass, key] = [add(scene.svg, "g", { "font-size": 14 }), add(scene.svg, "g")];

  const draw = () => {
    canvas.getContext("2d").putImageData(raster.draw(camera, colours), 0, 0);
    drawCompass(compass, camera);
    isWaiting = false;
  };
  const change = (changes) => {
    camera = { ...camera, ...changes };
    if (!isWaiting) requestAnimationFrame(draw);
    isWaiting = true;
  };
  onSteering(scene, {
    drag(x, y, isShifted) {
      if (isShifted) change({ right: camera.right + x, down: camera.down + y });
      else change({ turn: camera.turn - x / PIXELS_PER_RADIAN, tilt: camera.tilt - y / PIXELS_PER_RADIAN });
    },
    zoom(wanted, at) {
      const zoom = clamp(camera.zoom * wanted, 0.3, 30), factor = zoom / camera.zoom;
      const [x, y] = at ? [at[0] - SCENE.width / 2, at[1] - SCENE.y - SCENE.height / 2] : [0, 0];
      change({ zoom, right: x + (camera.right - x) * factor, down: y + (camera.down - y) * factor });
    },
    reset: () => change(HOME),
  });
  onPointing(scene.svg, (x, y) => {
    const i = raster.pick(x, y - SCENE.y);
    return i === undefined ? undefined : graph.describe(i);
  });

  const ways = { diameter: colourByDiameter, direction: colourByDirection };
  if (graph.columns.confidence) ways.confidence = colourByConfidence;
  for (const name of Object.keys(ways)) add(find("#view-3d select"), "option", {}, name);
  onChoice(find("#view-3d select"), (choice) => {
    const { of, bar, entries } = ways[choice]();
    for (const i of graph.steps) colours.set(of(i), 3 * i);
    scene.retitle(`Vessels in 3-D, by ${choice}`);
    key.replaceChildren();
    if (entries) addKey(key, 2, keyTop, SCENE.width, entries);
    else if (graph.steps.length) addColourBar(key, 2, keyTop, 420, bar);
    draw();
  });

  const { has_every_part, least_diameter_um } = pictures.view_3d;
  const block = formatPlace(bounds.low.map((low, axis) => [low, bounds.high[axis]]));
  find("#view-3d .notice").textContent = [
    !graph.steps.length && "No vessels were found.",
    !has_every_part && `This is a block from the middle of the volume: ${block}.`,
    least_diameter_um && `Segments under ${formatLength(least_diameter_um)} in diameter are left out of this view.`,
  ].filter(Boolean).join(" ");
}

show3d();
