// The quality maps. All are drawn, so that all are printed, and the menu shows one.

const MAP_TOP_QUANTILE = 0.98, EMPTY_CELL = "#d5d9e0";
const isSummed = (name) => data.maps[0][name].flat().some(Boolean);

// Each map is a value of one cell's sums and its volume. Dark is bad in all of them. `top` is the least range shown.
const MAPS = {
  "doubtful length": { isKnown: true, unit: "%", top: 50, of: (cell) => (100 * cell.doubtful) / cell.length },
  "dead ends": { isKnown: data.complete, unit: "per mm", top: 0.01, of: (cell) => (1000 * cell.tips) / cell.length },
  "contrast to noise": { isKnown: isSummed("contrast"), unit: "× noise", falls: true, of: (cell) => cell.contrast / cell.length },
  confidence: { isKnown: isSummed("confidence"), unit: "%", top: 100, falls: true, of: (cell) => (100 * cell.confidence) / cell.length },
  "length per volume": { isKnown: data.complete, unit: "mm/mm³", falls: true, of: (cell) => cell.length / 1000 / cell.mm3 },
};

/** The columns through the volume along an axis, each with its sums, its `low` and `high` corners and its volume. */
function cellsOf(sums, axis) {
  const counts = [sums.length.length, sums.length[0].length].toSpliced(axis, 0, 1);
  const sides = counts.map((count, k) => (VOLUME.high[k] - VOLUME.low[k]) / count), mm3 = sides.reduce((a, b) => a * b) / 1e9;
  const cellAt = (row, column) => {
    const low = [row, column].toSpliced(axis, 0, 0).map((index, k) => VOLUME.low[k] + index * sides[k]);
    const values = Object.entries(sums).map(([name, grid]) => [name, grid[row][column]]);
    return { ...Object.fromEntries(values), low, high: low.map((value, k) => value + sides[k]), mm3 };
  };
  return sums.length.flatMap((cells, row) => cells.map((_, column) => cellAt(row, column)));
}

function showMap(parent, name, { of, unit, top = 1, falls }, cellsByAxis) {
  const values = cellsByAxis.flat().filter((cell) => cell.length).map(of).sort((a, b) => a - b);
  const most = Math.max(quantile(values, MAP_TOP_QUANTILE) ?? 0, top), isCut = values.at(-1) > 1.001 * most;
  const heading = name[0].toUpperCase() + name.slice(1), ramp = falls ? [...HEAT].reverse() : HEAT;
  const label = `${heading} (${unit})${isCut && most > top ? `, up to percentile ${100 * MAP_TOP_QUANTILE}` : ""}`;
  const ticks = [[0, "0"], [0.5, formatNumber(most / 2)], [1, `${isCut ? "≥ " : ""}${formatNumber(most)}`]];

  cellsByAxis.forEach((cells, axis) => {
    const paint = (group) => {
      set(group, { "shape-rendering": "crispEdges" });
      for (const cell of cells) {
        add(group, "rect", { ...view.rectangle(cell), fill: cell.length ? `rgb(${shade(ramp, of(cell) / most)})` : EMPTY_CELL });
      }
    };
    const title = `${heading}, seen along ${AXES[axis]}`;
    const view = new FlatView(parent, { axis, ...VOLUME, title, width: 360, canZoom: false, paint });
    view.setKey((key, x, y, width) => {
      addColourBar(key, x, y, width - 80, { ramp, label, ticks });
      addKey(key, x + width - 66, y + 14, 90, [["no data", { stroke: EMPTY_CELL, "stroke-width": 10 }]]);
      return COLOUR_BAR_HEIGHT;
    });
    view.onPointing((position) => {
      const cell = cells.find(({ high }) => position.every((value, k) => value <= high[k])) ?? cells.at(-1);
      const place = formatPlace(position.map((_, k) => [cell.low[k], cell.high[k]]));
      return [place, cell.length ? `${name} ${formatNumber(of(cell))} ${unit}` : "no segment ends here"];
    });
    view.draw();
  });
}

function showMaps() {
  const menu = find("#quality select"), cellsByAxis = data.maps.map(cellsOf);
  for (const [name, map] of Object.entries(MAPS).filter(([, { isKnown }]) => isKnown)) {
    const row = add(find("#quality .maps"), "div", { class: "row" });
    add(menu, "option", {}, name);
    showMap(row, name, map, cellsByAxis);
    onChoice(menu, (choice) => row.classList.toggle("print-only", choice !== name));
  }
}

showMaps();
