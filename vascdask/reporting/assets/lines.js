// Centrelines. Step i runs from point i - 1 to point i, and exists if point i is `joined`.

const PICKING_PIXELS = 6; // how near to a line the pointer must be

function decodeArray(Type, text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Type(bytes.buffer);
}

class Lines {
  constructor({ points, joined, ids, columns }) {
    this.points = Float64Array.from(decodeArray(Float32Array, points), (value, i) => value + (data.origin[i % 4] ?? 0));
    this.joined = decodeArray(Uint8Array, joined);
    this.steps = [...this.joined.keys()].filter((i) => this.joined[i]);
    this.ids = decodeArray(BigInt64Array, ids); // this and the columns have a row for each unbroken line
    this.columns = Object.fromEntries(Object.entries(columns).map(([name, text]) => [name, decodeArray(Float32Array, text)]));
    let row = -1;
    this.rows = Int32Array.from(this.joined, (isJoined) => (isJoined ? row : ++row));
  }

  /** z, y, x and radius. */
  point(i) {
    return this.points.subarray(4 * i, 4 * i + 4);
  }

  id(i) {
    return this.ids[this.rows[i]];
  }

  /** A column's value for the segment of point i, or NaN. */
  value(name, i) {
    return this.columns[name]?.[this.rows[i]] ?? NaN;
  }

  /** The tooltip for point i. Lengths are those of the result's tables, followed by those in life if `shrinkage` differs. */
  describe(i, shrinkage = data.shrinkage) {
    const length = (um) => formatLength(um) + (shrinkage === 1 ? "" : ` (${formatLength(um / shrinkage)} in life)`);
    const confidence = this.value("confidence", i);
    return [
      formatPlace(this.point(i)),
      `segment ${this.id(i)}`,
      `diameter here ${length(2 * this.point(i)[3])}`,
      `mean diameter ${length(2 * this.value("mean_radius_um", i))}`,
      `length ${length(this.value("length_um", i))}`,
      ...(Number.isNaN(confidence) ? [] : [`confidence ${confidence.toFixed(2)}`]),
    ];
  }

  /** An SVG path through some steps. `project` takes a point to x and y. */
  path(steps, project) {
    const at = (i) => project(this.point(i)).map((value) => value.toFixed(1));
    return steps.map((i, k) => `${steps[k - 1] === i - 1 ? "" : `M${at(i - 1)}`}L${at(i)}`).join("");
  }

  /** Of some steps, the point that a pointer at x and y means, if any: the nearer end of the nearest step. */
  pick(steps, { project, scale }, x, y) {
    let found, least = Infinity;
    for (const i of steps) {
      const [x0, y0] = project(this.point(i - 1)), [x1, y1] = project(this.point(i)), [dx, dy] = [x1 - x0, y1 - y0];
      const share = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy) || 0, 0, 1);
      const distance = Math.hypot(x0 + share * dx - x, y0 + share * dy - y);
      if (distance < least && distance < Math.max(PICKING_PIXELS, this.point(i)[3] * scale)) {
        [found, least] = [share < 0.5 ? i - 1 : i, distance];
      }
    }
    return found;
  }

  /** Those of some steps that are in the same segment as point i. */
  sameSegment(steps, i) {
    const id = this.id(i);
    return steps.filter((step) => this.id(step) === id);
  }
}

/** The corners of the box around rows of z, y, x and radius. */
function boundsOf(points) {
  const [low, high] = [Math.min, Math.max].map((best) => {
    const corner = [0, 1, 2].map((axis) => points[axis] ?? 0);
    for (let i = 0; i < points.length; i++) if (i % 4 < 3) corner[i % 4] = best(corner[i % 4], points[i]);
    return corner;
  });
  return { low, high };
}

const graph = new Lines(pictures.view_3d.lines);
