// Save a figure as it is shown, as SVG or as PNG.

const DOTS_PER_INCH = 300, DOTS_PER_PIXEL = DOTS_PER_INCH / 96; // a CSS pixel is 1/96 inch
const METRES_PER_INCH = 0.0254, PNG_HEADER_BYTES = 33;

function addSaveButtons(tools, svg, paintBehind) {
  for (const [format, label, encode] of [["svg", "Save SVG", encodeSvg], ["png", "Save PNG", encodePng]]) {
    addButton(tools, label, label, async () => {
      const words = `${find("h1").textContent} ${svg.getAttribute("aria-label").split(" (")[0]}`.match(/[\p{L}\p{N}_]+/gu);
      const href = URL.createObjectURL(await encode(copyToSave(svg, paintBehind)));
      Object.assign(document.createElement("a"), { href, download: `${words.join("-")}.${format}` }).click();
    });
  }
}

/** A copy on white. `paintBehind` adds to a group whatever the page shows behind the SVG. */
function copyToSave(svg, paintBehind) {
  const { width, height } = svg.viewBox.baseVal, copy = set(svg.cloneNode(true), { width, height });
  const behind = add(copy, "g");
  copy.prepend(behind);
  add(behind, "rect", { width, height, fill: "#fff" });
  paintBehind?.(behind);
  for (const highlight of copy.querySelectorAll(".highlight")) highlight.remove();
  return copy;
}

const encodeSvg = (svg) => new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });

async function encodePng(svg) {
  const [width, height] = ["width", "height"].map((side) => Math.round(svg.getAttribute(side) * DOTS_PER_PIXEL));
  const address = URL.createObjectURL(encodeSvg(set(svg, { width, height })));
  const { canvas } = await drawImage(address);
  URL.revokeObjectURL(address);
  const png = await new Promise((done) => canvas.toBlob(done));
  return new Blob([png.slice(0, PNG_HEADER_BYTES), resolutionChunk(), png.slice(PNG_HEADER_BYTES)], { type: png.type });
}

/** The context of a new canvas that holds an image. */
async function drawImage(address) {
  const image = new Image();
  await new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src: address }));
  const context = newCanvas(image.width, image.height).getContext("2d");
  context.drawImage(image, 0, 0);
  return context;
}

const newCanvas = (width, height) => Object.assign(document.createElement("canvas"), { width, height });

function toDataUrl(imageData) {
  const canvas = newCanvas(imageData.width, imageData.height);
  canvas.getContext("2d").putImageData(imageData, 0, 0);
  return canvas.toDataURL();
}

/** PNG's chunk pHYs, which a canvas does not write: its length, its name, dots per metre twice, the unit and a CRC-32. */
function resolutionChunk() {
  const bytes = new Uint8Array(21), fields = new DataView(bytes.buffer);
  fields.setUint32(0, 9);
  bytes.set(new TextEncoder().encode("pHYs"), 4);
  for (const offset of [8, 12]) fields.setUint32(offset, Math.round(DOTS_PER_INCH / METRES_PER_INCH));
  bytes[16] = 1;
  let crc = ~0;
  for (const byte of bytes.subarray(4, 17)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  fields.setInt32(17, ~crc);
  return bytes;
}
