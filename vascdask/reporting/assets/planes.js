// Any plane of a small stack, or a projection of a few, along any axis.

/** The grey levels of all the planes, in z, y, x order. */
async function decodeStack(planes, [, rows, columns]) {
  const levels = new Uint8Array(planes.length * rows * columns);
  const decodePlane = async (address, z) => {
    const rgba = (await drawImage(address)).getImageData(0, 0, columns, rows).data;
    for (let i = 0; i < rows * columns; i++) levels[z * rows * columns + i] = rgba[4 * i];
  };
  await Promise.all(planes.map(decodePlane));
  return levels;
}

/** The `best` level of each line through the planes from `start` up to `stop`, as ImageData. */
function projectStack(levels, shape, axis, start, stop, best) {
  const [down, right] = others(axis), strides = [shape[1] * shape[2], shape[2], 1];
  const image = new ImageData(shape[right], shape[down]), pixels = new Uint32Array(image.data.buffer);
  for (let row = 0; row < image.height; row++) {
    for (let column = 0; column < image.width; column++) {
      const offset = row * strides[down] + column * strides[right];
      let level = levels[offset + start * strides[axis]];
      for (let plane = start + 1; plane < stop; plane++) level = best(level, levels[offset + plane * strides[axis]]);
      pixels[row * image.width + column] = 0xff000000 | (level * 0x010101);
    }
  }
  return image;
}

async function showPlanes({ planes, binning, dark_vessels }) {
  const [along, slider, thickness, menu] = ["along", "plane", "thickness", "show"].map((name) => find(`#planes [name=${name}]`));
  const bins = [1, binning, binning], shape = data.shape.map((size, axis) => Math.ceil(size / bins[axis]));
  const imageBox = { low: VOLUME.low, high: cornerOf(shape.map((size, axis) => size * bins[axis])) };
  find("#planes").hidden = false;
  find("#planes .notice").textContent = binning > 1 ? `Each pixel here is the mean of ${binning} × ${binning} voxels.` : "";
  fillSlabMenu(menu);

  const levels = await decodeStack(planes, shape), shares = [0.5, 0.5, 0.5]; // where the slider stands for each axis
  const slabs = AXES.map((_, axis) => new SlabView(find("#planes .row"), menu, graph, { axis, ...VOLUME }, imageBox));
  const draw = () => {
    const axis = along.selectedIndex, count = Math.min(Math.ceil(thickness.value / bins[axis]), shape[axis]);
    const start = clamp(slider.valueAsNumber - Math.floor(count / 2), 0, shape[axis] - count), stop = start + count;
    const image = projectStack(levels, shape, axis, start, stop, dark_vessels ? Math.min : Math.max);
    shares[axis] = (slider.valueAsNumber + 0.5) / shape[axis];
    slabs[axis].show(start * bins[axis], Math.min(stop * bins[axis], data.shape[axis]), toDataUrl(image));
    set(slider, { "aria-valuetext": slabs[axis].view.figure.svg.getAttribute("aria-label") });
  };
  onChoice(along, () => {
    const axis = along.selectedIndex;
    slabs.forEach(({ view }) => (view.figure.holder.hidden = view.axis !== axis));
    Object.assign(slider, { max: shape[axis] - 1, value: Math.floor(shares[axis] * shape[axis]) });
    draw();
  });
  onChoice(slider, draw);
  onChoice(thickness, draw);
}

if (pictures.stack) showPlanes(pictures.stack);
