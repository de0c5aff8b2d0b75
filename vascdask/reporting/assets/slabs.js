// Pictures of the image, with centrelines or an atlas over them.

const PICTURE_WIDTH = 540, WIDTH_MARK_SPACING = 7; // in the units of its SVG

/** A picture seen along `axis`, of the box from `low` to `high`. Returns its SVG and how to place things in it. */
function picture(parent, { axis, low, high, image }, caption) {
  const [down, right] = others(axis), scale = PICTURE_WIDTH / (high[right] - low[right]);
  const size = { width: PICTURE_WIDTH, height: (high[down] - low[down]) * scale };
  const svg = add(figure(parent, size.width, size.height, `${caption}; ${facing(axis)}`), "svg", size);
  const layer = (holder, href) => add(holder, "image", { ...size, href, preserveAspectRatio: "none" });
  layer(svg, image);
  const bar = roundDown(PICTURE_WIDTH / scale / 5);
  const ruler = () => {
    add(svg, "rect", { x: 6, y: 6, width: Math.max(bar * scale, 44) + 12, height: 28, fill: "#000a" });
    add(svg, "path", { d: `M12 13h${bar * scale}`, stroke: "#fff", "stroke-width": 3 });
    add(svg, "text", { x: 12, y: 29, style: "fill: #fff" }, formatLength(bar));
  };
  const at = (row) => [right, down].map((other) => ((row[other] - low[other]) * scale).toFixed(1));
  return { svg, size, scale, at, layer, ruler };
}

for (const slab of data.slabs) {
  const { svg, scale, at, ruler } = picture(find("#slabs .row"), slab, `Voxels ${slab.voxels}`);
  const { points, joined } = decodeLines(slab.lines), row = (i) => points.subarray(4 * i, 4 * i + 4);
  const [down, right] = others(slab.axis), paths = { centrelines: "", widths: "" }, outside = { centrelines: "" };
  const isOut = (i) => row(i)[slab.axis] < slab.low[slab.axis] || row(i)[slab.axis] > slab.high[slab.axis];
  let lastMark = 0;
  joined.forEach((isJoined, i) => {
    const step = (drawn) => `${drawn ? "L" : "M"}${at(row(i))}`, beside = isJoined && isOut(i - 1) && isOut(i);
    paths.centrelines += step(isJoined && !beside);
    outside.centrelines += step(beside);
    const apart = Math.hypot(row(i)[down] - row(lastMark)[down], row(i)[right] - row(lastMark)[right]) * scale;
    if (apart < WIDTH_MARK_SPACING || isOut(i)) return;
    lastMark = i;
    const before = row(isJoined ? i - 1 : i), after = row(joined[i + 1] ? i + 1 : i);
    const angle = Math.atan2(after[down] - before[down], after[right] - before[right]), radius = row(i)[3] * scale;
    const [dx, dy] = [-Math.sin(angle) * radius, Math.cos(angle) * radius];
    paths.widths += `M${at(row(i))}m${-dx} ${-dy}l${2 * dx} ${2 * dy}`;
  });
  for (const [shapes, dashes] of [[paths, "none"], [outside, "1.5 3"]]) {
    const style = { class: "lines", fill: "none", stroke: "#ff3d71", "stroke-width": 1.3, "stroke-dasharray": dashes };
    const path = add(svg, "path", style);
    onChoice(find("#slabs select"), (choice) => path.setAttribute("d", shapes[choice] ?? ""));
  }
  ruler();
}

find("#atlas").hidden = !data.atlas;
find("#atlas .notice").textContent = data.atlas?.note;
for (const plane of data.atlas?.planes ?? []) {
  const { svg, size, layer, ruler } = picture(find("#atlas .row"), plane, `Plane ${AXES[plane.axis]} = ${plane.voxel}`);
  const regions = add(svg, "g", { class: "regions" });
  layer(regions, plane.regions);
  for (const [y, x, name] of plane.names) add(regions, "text", { x: x * size.width, y: y * size.height + 4 }, name);
  onChoice(find("#atlas select"), (choice) => (regions.style.display = choice === "regions" ? "" : "none"));
  ruler();
}
