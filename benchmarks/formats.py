"""The processor time and memory of `convert` for each of the makers' formats, beside reading with its own library.

    python -m benchmarks.formats WORK [PLANES] [KIND ...]

Each file has PLANES of 2048 × 2048 at 16 bits (256 make 2.1 GB), and is deleted afterwards. Converting also compresses
the voxels and builds a pyramid, so `decode` is what our reader alone takes, and an uncompressed TIFF shows the rest.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile

from tests.volumes import writers

# For each kind: how to write voxels that are z, channel, y, x, and the code that reads all of `path` with its library.
KINDS = {
    "tif": (
        lambda path, voxels: tifffile.imwrite(path, iter(voxels), shape=voxels[:, 0].shape, dtype="u2"),
        "import tifffile; tifffile.imread(path)",
    ),
    "czi": (
        writers.write_czi,
        "from pylibCZIrw import czi\nwith czi.open_czi(path) as file:\n"
        " planes = [file.read(plane={'Z': z}) for z in range(*file.total_bounding_box['Z'])]",
    ),
    "lif": (writers.write_lif, "import liffile; liffile.imread(path)"),
    "lsm": (writers.write_lsm, "import tifffile; tifffile.imread(path)"),
    "nd2": (writers.write_nd2, "import nd2; nd2.imread(path)"),
    "dicom": (
        writers.write_dicom,
        "import glob, pydicom; planes = [pydicom.pixels.pixel_array(file) for file in glob.glob(path + '/*')]",
    ),
    "npz": (lambda path, voxels: np.savez(path, voxels[:, 0]), "import numpy; numpy.load(path)['arr_0']"),
}
DECODE = """
from vascdask.engine.copying import copy_layout
from vascdask.volumes import open_source
array = open_source(path, (1, 1, 1)).array
boxes, _ = copy_layout(array)
for _ in array.read_regions([boxes.box(number).slices for number in boxes]): pass
"""
CONVERT = "import vascdask; vascdask.convert(path, path + '.ome.zarr', voxel_size=(2, 1, 1), workers=1)"


def cost(code, path):
    """Of a new process and those that it waits for: their processor time, and the memory of the largest."""
    process = subprocess.Popen([sys.executable, "-c", f"path = {str(path)!r}\n{code}"])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, code
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB"


def main(work, planes="256", *kinds):
    plane = np.random.default_rng(0).poisson(200, (2048, 2048)).astype(np.uint16)
    voxels = np.broadcast_to(plane, (int(planes), 1, *plane.shape))
    print("| kind | its library | decode | convert |\n|---|---|---|---|")
    for kind in kinds or KINDS:
        write, read = KINDS[kind]
        with TemporaryDirectory(dir=work) as folder:
            write(path := Path(folder, f"volume.{kind}"), voxels)
            print(f"| {kind} |", *(f"{cost(code, path)} |" for code in (read, DECODE, CONVERT)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
