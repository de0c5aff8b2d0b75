"""What the page draws of the image and the centrelines. Positions are in micrometres from the first traced voxel."""

from typing import Any

import numpy as np

from vascdask.reporting.encoding import encode_lines
from vascdask.reporting.parts import Centrelines
from vascdask.reporting.selection import select_lines
from vascdask.reporting.slabs import Backdrop, blur_reach, draw_slabs
from vascdask.reporting.stack import encode_stack


def draw_pictures(
    image: Backdrop, lines: Centrelines, settings: dict[str, Any], diameter_um: float | None
) -> dict[str, Any]:
    """The 3-D view, the slabs and any stack of planes. The planes are drawn with the lines of the 3-D view."""
    selection, reach, has_image = select_lines(lines), blur_reach(settings), image.array is not None
    slabs = draw_slabs(image, np.array(settings["voxel-size"], float), reach, lines, diameter_um) if has_image else []
    segments = lines.read_segments()
    return {
        "note": image.note,
        "reach": reach.tolist(),
        "view_3d": vars(selection) | {"lines": encode_lines(selection.lines, segments)},
        "slabs": [
            vars(slab.box) | {"axis": slab.axis, "image": slab.image, "lines": encode_lines(slab.lines, segments)}
            for slab in slabs
        ],
        "stack": encode_stack(image) if has_image and selection.has_every_segment else None,
    }
