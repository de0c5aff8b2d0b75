"""What goes into a phantom, and the named kinds."""

from dataclasses import dataclass, replace

Lengths = tuple[float, float, float]  # along z, y and x


@dataclass(frozen=True)
class Recipe:
    """Every option of a phantom. The defaults imitate a light-sheet image of a cleared, gel-filled mouse brain."""

    voxel_size: Lengths = (2.0, 1.3, 1.3)  # µm
    vessels: bool = True
    wide_vessels: bool = True

    stain: float = 1.0  # multiplies the vessels' light, and nothing else
    variation: float = 0.2  # standard deviation of the logarithm of a capillary's brightness
    faint_share: float = 0.12  # of capillaries, which have one faint stretch
    faint_level: float = 0.35  # the brightness there, relative to the rest of the capillary
    wall_um: float | None = None  # if set, wide vessels are stained only in a wall this thick

    blur_um: Lengths = (2.0, 0.9, 0.9)  # standard deviations of the point spread function
    signal_photons: float = 220.0  # from a voxel full of dye
    background_photons: float = 30.0  # from a voxel of tissue
    unevenness: float = 0.2  # standard deviation of the logarithm of the light
    read_noise_photons: float = 2.0  # a scientific CMOS camera's
    offset_counts: float = 100.0  # likewise
    snr_db: float | None = None  # if set, the exposure is chosen to give this peak SNR at a stain of 1
    artefacts: tuple[str, ...] = ()

    is_mask: bool = False  # a segmentation of the vessels, in place of an image
    roughness: float = 0.0  # of a mask's walls: standard deviation of the threshold on a voxel's filled share
    cut_share: float = 0.0  # of capillaries, which have one gap


_MASK = Recipe(voxel_size=(1.5, 1.5, 1.5), is_mask=True)

KINDS = {
    "lightsheet": Recipe(),
    "twophoton": Recipe(
        voxel_size=(2.0, 1.0, 1.0),
        blur_um=(1.8, 0.45, 0.45),
        signal_photons=35.0,
        background_photons=3.0,
        read_noise_photons=0.5,
        unevenness=0.3,
        faint_share=0.25,
    ),
    "hollow": Recipe(wall_um=2.5),
    "noisy": Recipe(snr_db=12.0),
    "empty": Recipe(vessels=False),
    "mask": _MASK,
    "broken": replace(_MASK, roughness=0.12, cut_share=0.15),
}
