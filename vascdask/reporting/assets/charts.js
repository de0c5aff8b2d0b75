// The histograms and the quality maps.

function histogram({ first, step, heights }, quantity, amount) {
  if (quantity.endsWith("µm") && first > 2) [first, quantity] = [first - 3, quantity.replace("µm", "mm")];
  const [left, right, top, bottom] = [52, 348, 22, 190];
  const svg = figure(find("#histograms .row"), 360, 210, `${quantity}, on a log scale`);
  const margin = Math.max(0.25 - (heights.length * step) / 2, step);
  const low = first - margin, high = first + heights.length * step + margin, tallest = Math.max(...heights);
  const x = (log) => left + ((log - low) / (high - low)) * (right - left);
  const y = (height) => bottom - (height / tallest) * (bottom - top);
  add(svg, "text", { x: 0, y: 11 }, amount);
  for (let tick = 0; tick <= tallest; tick += roundDown(tallest / 2.5)) {
    add(svg, "path", { d: `M${left} ${y(tick)}H${right}`, stroke: "#dfe3ea" });
    add(svg, "text", { x: left - 5, y: y(tick) + 4, "text-anchor": "end" }, formatNumber(tick));
  }
  heights.forEach((height, i) => {
    const [from, to] = [first + i * step, first + (i + 1) * step];
    const bar = add(svg, "path", { d: `M${x(from)} ${bottom}V${y(height)}H${x(to)}V${bottom}`, fill: "#3a6fb7" });
    add(bar, "title", {}, `${formatNumber(10 ** from)} to ${formatNumber(10 ** to)}: ${formatNumber(height)} ${amount}`);
  });
  for (let power = Math.floor(low); power < high; power++) {
    for (const factor of high - low > 3 ? [1] : high - low > 1.2 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7]) {
      const log = power + Math.log10(factor);
      if (log < low || log > high) continue;
      add(svg, "path", { d: `M${x(log)} ${bottom}v4`, stroke: "#596373" });
      add(svg, "text", { x: x(log), y: bottom + 16, "text-anchor": "middle" }, formatNumber(10 ** log));
    }
  }
}

for (const [name, quantity, amount] of [
  ["diameters", "Segment diameter in µm", "mm of vessel"],
  ["lengths", "Segment length in µm", "segments"],
  ["contrasts", "Contrast to noise", "mm of vessel"],
]) {
  if (data.histograms[name]) histogram(data.histograms[name], quantity, amount);
}

// Each layer is a value of one cell's sums and its volume. Dark is bad in all of them. `top` is the least range shown.
const LAYERS = {
  "doubtful length": { shown: true, unit: "%", top: 50, of: (cell) => (100 * cell.doubtful) / cell.length },
  "dead ends": { shown: data.complete, unit: "per mm", top: 0.01, of: (cell) => (1000 * cell.tips) / cell.length },
  "contrast to noise": { shown: data.histograms.contrasts, falling: true, of: (cell) => cell.contrast / cell.length },
  "length per volume": { shown: data.complete, unit: "mm/mm³", falling: true, of: (cell) => cell.length / 1000 / cell.mm3 },
};

function cellsOf(sums) {
  const rows = sums.length.length, columns = sums.length[0].length;
  const mm3 = data.extent.reduce((a, b) => a * b) / 1e9 / rows / columns;
  return Array.from({ length: rows * columns }, (_, i) => {
    const row = Math.floor(i / columns), column = i % columns;
    const values = Object.entries(sums).map(([name, grid]) => [name, grid[row][column]]);
    return { ...Object.fromEntries(values), mm3, y: row / rows, x: column / columns, high: 1 / rows, wide: 1 / columns };
  });
}

function qualityMaps(name) {
  const { of, unit = "", top = 1, falling } = LAYERS[name], views = data.maps.map(cellsOf);
  const values = views.flat().filter((cell) => cell.length).map(of).sort((a, b) => a - b);
  const most = Math.max(values[Math.floor(0.98 * values.length)] ?? 0, top), ramp = falling ? [...HEAT].reverse() : HEAT;
  legend(find("#quality .legend"), ramp, "0", `${formatNumber(most)} ${unit}`);
  find("#quality .row").replaceChildren();
  views.forEach((cells, axis) => {
    const [height, width] = others(axis).map((other) => data.extent[other]);
    const svg = figure(find("#quality .row"), width, height, `${facing(axis)}; ${formatLength(width)} × ${formatLength(height)}`);
    svg.setAttribute("shape-rendering", "crispEdges");
    for (const cell of cells) {
      const fill = cell.length ? `rgb(${shade(ramp, of(cell) / most)})` : "#d5d9e0";
      const box = { x: cell.x * width, y: cell.y * height, width: cell.wide * width, height: cell.high * height, fill };
      const where = `${AXES[others(axis)[1]]} ${formatLength(box.x)}, ${AXES[others(axis)[0]]} ${formatLength(box.y)}`;
      add(add(svg, "rect", box), "title", {}, `${cell.length ? `${formatNumber(of(cell))} ${unit}` : "nothing"} at ${where}`);
    }
  });
}

for (const [name, layer] of Object.entries(LAYERS)) if (layer.shown) add(find("#quality select"), "option", {}, name);
onChoice(find("#quality select"), qualityMaps);
