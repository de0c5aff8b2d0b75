// An atlas over the three middle planes of the image.

const LONGEST_LABEL_PIXELS = 110;
const LABEL_HALO = { fill: "#000", stroke: "#000", "stroke-width": 2.5 }, LABEL_FACE = { fill: "#fff" };

/** The regions that have a place for a label, each with its `label`: its acronym or name if short, or else a number. */
function labelRegions(regions) {
  const isShort = (text) => text && widthOf(text) <= LONGEST_LABEL_PIXELS;
  let count = 0;
  return regions
    .filter((region) => region.place)
    .map((region) => ({ ...region, label: [region.acronym, region.name].find(isShort) ?? `#${++count}` }));
}

/** Labels are moved so as to lie within the frame, and one that would cover another waits for a closer view. */
function drawLabels(view, group, regions) {
  const { frame } = view, picture = view.rectangle(view), taken = [];
  for (const { place, label } of regions) {
    const [wantedX, wantedY] = [picture.x + place[1] * picture.width - frame.x, picture.y + place[0] * picture.height - frame.y];
    if (wantedX < 0 || wantedX > frame.width || wantedY < 0 || wantedY > frame.height) continue;
    const half = widthOf(label) / 2 + 3;
    const x = frame.x + clamp(wantedX, half, frame.width - half), y = frame.y + clamp(wantedY + 4, 13, frame.height - 5);
    if (taken.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < FONT_SIZE)) continue;
    taken.push({ x, y, half });
    for (const style of [LABEL_HALO, LABEL_FACE]) add(group, "text", { x, y, "text-anchor": "middle", ...style }, label);
  }
}

function regionAt(view, { regions, runs }, position) {
  const [row, column] = others(view.axis).map((axis, k) =>
    Math.floor(((position[axis] - view.low[axis]) / (view.high[axis] - view.low[axis])) * runs.shape[k]),
  );
  return regions[runs.regions[runs.starts.findLastIndex((start) => start <= row * runs.shape[1] + column)]];
}

function showAtlasPlane(plane, menu) {
  const { axis, voxel } = plane, labelled = labelRegions(plane.regions), isShown = () => menu.value === "regions";
  const title = `Atlas: ${formatPlanes(axis, voxel, voxel + 1).toLowerCase()}`;
  const paint = (group) => isShown() && drawLabels(view, add(group, "g", { class: "labels" }), labelled);
  const view = new FlatView(find("#atlas .row"), { axis, ...VOLUME, title, paint });
  const [, colours] = [plane.image, plane.paint].map((href) => view.addImage({ href }));
  const entries = labelled.map(({ label, name, colour }) => [
    label === name ? name : `${label}: ${name}`,
    { stroke: `rgb(${colour})`, "stroke-width": 8 },
  ]);
  view.onPointing((position) => {
    const { name } = regionAt(view, plane, position);
    position[axis] = data.origin[axis] + voxel * data.voxel_size[axis];
    return [formatPlace(position), name];
  });
  onChoice(menu, () => {
    set(colours, { display: isShown() ? "inline" : "none" });
    view.setKey((...where) => addKey(...where, isShown() ? entries : []));
    view.draw();
  });
}

if (data.atlas) {
  find("#atlas").hidden = false;
  find("#atlas .notice").textContent = data.atlas.note;
  for (const plane of data.atlas.planes) showAtlasPlane(plane, find("#atlas select"));
}
