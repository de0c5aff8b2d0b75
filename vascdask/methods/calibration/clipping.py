"""The grey level at which the detector, or a conversion to fewer bits, clipped the vessels."""

import numpy as np

from vascdask.methods.calibration.sampling import Patch

FEWEST_CLIPPED = 100  # voxels at the extreme level; an image that is not clipped has a handful
LEAST_APPROACH = (
    0.25  # of the way from the tissue to that level: the voxels beside padding, unlike a vessel's, are less
)


def clipping_level(patches: list[Patch], sign: float) -> float | None:
    """The extreme level on the vessels' side, if many voxels have it and the image rises to it gradually."""
    images = [
        patch.image[np.isfinite(patch.image)] if patch.image.dtype.kind == "f" else patch.image for patch in patches
    ]
    extremes = [float(image.max() if sign > 0 else image.min()) for image in images if image.size]
    level = sign * max(np.multiply(sign, extremes), default=np.nan)
    count, beside, tissue = 0, [], []
    for patch in patches:
        if (clipped := patch.image == level).any():
            count += clipped.sum()
            beside.append(patch.image[..., 1:][clipped[..., :-1] & ~clipped[..., 1:]])
            beside.append(patch.image[..., :-1][clipped[..., 1:] & ~clipped[..., :-1]])
            tissue.append(patch.image[~clipped][::61])
    if count < FEWEST_CLIPPED or not sum(map(len, beside)):
        return None
    near, usual = (np.nanmedian(np.concatenate(values)) for values in (beside, tissue))
    return float(level) if (near - usual) / (level - usual) > LEAST_APPROACH else None
