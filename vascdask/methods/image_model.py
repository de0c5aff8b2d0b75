"""What is known of how a volume was imaged."""

from dataclasses import dataclass

import numpy as np

TEXTURE = 0.035  # the texture of any tissue, as a share of a typical vessel's contrast
VOXEL_VARIANCE = 1 / 12  # voxels squared: the blur of a voxel's own width
INTERPOLATION_VARIANCE = 1 / 6  # and that of interpolating between voxels
ROUNDING = 0.2  # grey steps; an image is never quieter than its rounding
DENSE_CROWDING = 4.0  # noise units of crowding, from which a bed counts as wholly dense
NO_TAILS = (0.0, 0.0)


@dataclass(frozen=True)
class Calibration:
    """One set of figures for a whole volume. Lengths are in micrometres and levels in the image's own units.

    The defaults describe a mask.
    """

    voxel_size: tuple[float, ...]
    smallest_radius: float = 0.0
    largest_radius: float = 0.0
    blur: tuple[float, ...] = (0.0, 0.0, 0.0)  # the standard deviation of the point spread function, per axis
    smoothing: float = 0.0  # the standard deviation of the small-scale filter
    background: float = 0.0  # the typical level of the tissue
    coarse_level: float = 0.0  # the same in the coarse statistics, times `sign`
    noise: float = 1.0  # the standard deviation of the smoothed image at that level
    noise_growth: float = 0.0  # the variance that each further unit of background adds
    grey_step: float = 0.0  # between the levels that the image was rounded to, whatever type it is stored in
    roughness: float = 0.0  # that of the coarse statistics where the noise is `noise`; 0 if they do not show it
    crowding: float = 0.0  # in a dense bed, how far the background of a voxel may lie from that of its cell
    contrast: float = 0.0  # how far a typical vessel stands out
    tails: tuple[float, ...] = NO_TAILS  # the share and the length of the filter that removes projection tails
    lumen_radius: float = 0.0  # of a typical vessel, if only its wall is stained
    otsu_code: int = 0  # where the level set starts, as a code of the contrast map
    dark_vessels: bool = False
    zero_is_missing: bool = False  # zeros are padding or masked out, not dark tissue
    clipping_level: float | None = None  # where the vessels are saturated, if any are
    is_mask: bool = True
    mask_is_given: bool = False  # there is an image, but the user has said which of its voxels are vessel

    @property
    def sign(self) -> float:
        return -1.0 if self.dark_vessels else 1.0

    @property
    def noise_floor(self) -> float:
        """The unit of the contrast map: the noise, or in a clear image the texture that any tissue has."""
        return max(self.noise, TEXTURE * self.contrast)

    @property
    def rounding_noise(self) -> float:
        """The noise that the smoothed image has from its rounding alone."""
        return ROUNDING * self.grey_step * self.white_gain

    @property
    def denseness(self) -> float:
        """From 0, where tissue shows between the vessels, to 1 in a bed so dense that none does."""
        return min(self.crowding / (DENSE_CROWDING * self.noise), 1.0)

    @property
    def spacing(self) -> np.ndarray:
        return np.array(self.voxel_size, float)

    @property
    def added_variance(self) -> np.ndarray:
        """Per axis, the blur that sampling and smoothing add to the microscope's."""
        taps = [self.smoothing_taps(axis) for axis in range(3)]
        smoothed = np.array([t @ (np.arange(len(t)) - len(t) // 2) ** 2 for t in taps])
        return (smoothed + VOXEL_VARIANCE + INTERPOLATION_VARIANCE) * self.spacing**2

    @property
    def total_blur(self) -> np.ndarray:
        """Per axis, the standard deviation of the blur of the microscope, the sampling and the smoothing together."""
        return np.sqrt(np.square(self.blur) + self.added_variance)

    @property
    def thin_half_widths(self) -> np.ndarray:
        """Per axis, the distance from a thin vessel's axis to where it has faded to half."""
        return np.asarray(np.hypot(self.smallest_radius, 1.2 * self.total_blur))

    @property
    def white_gain(self) -> float:
        """The share of white noise that the smoothing leaves."""
        return float(np.sqrt(np.prod([(self.smoothing_taps(axis) ** 2).sum() for axis in range(3)])))

    def smoothing_taps(self, axis: int) -> np.ndarray:
        sigma = max(self.smoothing / self.voxel_size[axis], 1e-3)
        reach = int(2.5 * sigma + 0.25)
        taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
        return (taps / taps.sum()).astype(np.float32)
