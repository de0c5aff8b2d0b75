// What a registration found to be lost, gained and changed, in the frame of the fixed graph.

const UNCHANGED = { stroke: "#c4cad4", "stroke-width": 1 }, RING_PIXELS = 7;
const CHANGE_STYLES = {
  lost: { stroke: "#d7191c", "stroke-width": 2.4 },
  gained: { stroke: "#009e60", "stroke-width": 2.4 },
  wider: { stroke: "#0060c8", "stroke-width": 2.4 },
  narrower: { stroke: "#c060d0", "stroke-width": 2.4 },
  untraced: { stroke: "#d99a00", "stroke-width": 1.4, "stroke-dasharray": "4 2" },
  uncertain: { stroke: "#39424f", "stroke-width": 1.4, "stroke-dasharray": "1.5 2" },
};
const DOUBTFUL_KINDS = ["untraced", "uncertain"];

const middleOf = (change) => [change.z_um, change.y_um, change.x_um];

function describeChange(change) {
  const side = (name) => {
    const [id, radius] = [change[`${name}_id`], change[`${name}_radius_um`]];
    return id === null ? [] : `${name} segment ${id}, diameter ${formatLength(2 * radius)}`;
  };
  const middle = `middle at ${formatPlace(middleOf(change))}`;
  return [`${change.change}, over ${formatLength(change.length_um)}`, middle, ...["fixed", "moving"].flatMap(side)];
}

function showChanges({ summary, note, counts, changes, ...encoded }) {
  const lines = new Lines(encoded.lines), unchanged = new Lines(encoded.others); // an id of `lines` is a row of `changes`
  const stepsOf = (kinds) => lines.steps.filter((i) => kinds.includes(changes[lines.id(i)].change));
  const { low, high } = boundsOf([...lines.points, ...unchanged.points, ...changes.flatMap((change) => [...middleOf(change), 0])]);
  const margin = 0.02 * Math.max(...high.map((value, axis) => value - low[axis]));
  const box = { low: low.map((value) => value - margin), high: high.map((value) => value + margin) };
  const rowsWithLines = new Set(Array.from(lines.ids, Number));
  const ringed = changes.filter((change, row) => !DOUBTFUL_KINDS.includes(change.change) || !rowsWithLines.has(row));
  let kinds;

  const paint = (view, group) => {
    add(group, "path", { ...UNCHANGED, d: unchanged.path(unchanged.steps, view.project) });
    for (const kind of [...kinds].reverse()) {
      const ofKind = add(group, "g", { class: kind, ...CHANGE_STYLES[kind] });
      add(ofKind, "path", { d: lines.path(stepsOf([kind]), view.project) });
      for (const change of ringed.filter(({ change }) => change === kind)) {
        const [cx, cy] = view.project(middleOf(change));
        add(ofKind, "circle", { cx, cy, r: RING_PIXELS, "stroke-width": 1 });
      }
    }
  };
  const describe = (view, position, x, y) => {
    const distance = (change) => Math.hypot(...view.project(middleOf(change)).map((value, k) => value - [x, y][k]));
    const ring = ringed.find((change) => kinds.includes(change.change) && distance(change) <= RING_PIXELS);
    const step = ring ? undefined : view.pick(lines, stepsOf(kinds), x, y);
    if (ring || step !== undefined) return describeChange(ring ?? changes[lines.id(step)]);
    const other = view.pick(unchanged, unchanged.steps, x, y);
    return other === undefined ? [formatPlace(position)] : unchanged.describe(other, 1);
  };
  const views = AXES.map((name, axis) => {
    const title = `Changes, seen along ${name} (in the fixed graph's frame)`;
    const view = new FlatView(find("#changes .row"), { axis, ...box, title, paint: (group) => paint(view, group) });
    view.onPointing((...pointer) => describe(view, ...pointer));
    return view;
  });
  onChoice(find("#changes select"), (choice) => {
    kinds = Object.keys(CHANGE_STYLES).filter((kind) => choice === "all" || !DOUBTFUL_KINDS.includes(kind));
    const entries = kinds.map((kind) => [`${counts[kind].toLocaleString("en")} ${kind}`, CHANGE_STYLES[kind]]);
    for (const view of views) {
      view.setKey((...where) => addKey(...where, [...entries, ["other vessels of the moving graph", UNCHANGED]]));
      view.draw();
    }
  });
  find("#changes").hidden = false;
  find("#changes .summary").textContent = summary;
  find("#changes .notice").textContent = note;
}

if (data.registration) showChanges(data.registration);
