// The distributions, on logarithmic axes.

const PLOT = { left: 62, right: 340, top: 26, bottom: 190 };
const IN_LIFE = data.shrinkage === 1 ? "" : ", corrected for shrinkage";
const HISTOGRAMS = {
  diameters: { title: `Segment diameter${IN_LIFE}`, quantity: "mean diameter", unit: "µm", amount: "mm of vessel" },
  lengths: { title: `Segment length${IN_LIFE}`, quantity: "length", unit: "µm", amount: "segments" },
  contrasts: { title: "Contrast to noise", quantity: "contrast", unit: "× noise", amount: "mm of vessel" },
};

/** Bar i starts at 10 ** (first + i * step). */
function showHistogram({ first, step, heights }, { title, quantity, unit, amount }) {
  const { left, right, top, bottom } = PLOT, { svg } = figure(find("#histograms .row"), 360, bottom + 38, title);
  const margin = Math.max(0.25 - (heights.length * step) / 2, step), tallest = Math.max(...heights);
  const low = first - margin, high = first + heights.length * step + margin;
  const x = (log) => left + ((log - low) / (high - low)) * (right - left);
  const y = (height) => bottom - (height / tallest) * (bottom - top);
  const edges = Array.from({ length: heights.length + 1 }, (_, i) => first + i * step);

  for (const tick of multiples(roundDown(tallest / 2.5), 0, tallest)) {
    add(svg, "path", { d: `M${left} ${y(tick)}H${right}`, stroke: "#dfe3ea" });
    add(svg, "text", { x: left - 5, y: y(tick) + 4, "text-anchor": "end" }, formatNumber(tick));
  }
  const outline = heights.map((height, i) => `V${y(height)}H${x(edges[i + 1])}`).join("");
  add(svg, "path", { d: `M${x(first)} ${bottom}${outline}V${bottom}`, fill: "#3a6fb7" });
  const factors = high - low > 3 ? [1] : high - low > 1.2 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const ticks = multiples(1, low - 1, high).flatMap((power) => factors.map((factor) => power + Math.log10(factor)));
  let free = 0; // where the last label ended
  for (const log of ticks.filter((tick) => tick >= low && tick <= high)) {
    const label = formatNumber(10 ** log), half = widthOf(label) / 2;
    add(svg, "path", { d: `M${x(log)} ${bottom}v4`, stroke: INK });
    if (x(log) - half < free) continue;
    add(svg, "text", { x: x(log), y: bottom + 16, "text-anchor": "middle" }, label);
    free = x(log) + half + 4;
  }
  add(svg, "text", { x: (left + right) / 2, y: bottom + 32, "text-anchor": "middle" }, `${quantity} (${unit}), on a log scale`);
  add(svg, "text", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, amount);

  onPointing(svg, (across) => {
    const i = edges.findLastIndex((edge) => x(edge) <= across);
    if (!(i in heights)) return undefined;
    const range = edges.slice(i, i + 2).map((edge) => formatNumber(10 ** edge));
    return [`${quantity} ${range.join(" to ")} ${unit}`, `${formatNumber(heights[i])} ${amount}`];
  });
}

for (const [name, labels] of Object.entries(HISTOGRAMS)) if (data.histograms[name]) showHistogram(data.histograms[name], labels);
