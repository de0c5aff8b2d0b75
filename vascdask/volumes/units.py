"""Lengths in micrometres."""

import math
from typing import Any

from vascdask.errors import VascdaskError

Triple = tuple[float, float, float]

# Of a voxel's longest side to its shortest. Serial sections reach 300, and a wrong unit is off by 1,000 or more.
MOST_ANISOTROPY = 500

# No inches: in an image file they are a printer's default, never a calibration.
_MICROMETRES_IN = {
    name: factor
    for factor, names in {
        1e-6: "pm picometer",
        1e-4: "å angstrom",
        1e-3: "nm nanometer",
        1.0: r"um µm μm \u00b5m micron microns micrometer",  # micro sign, Greek mu, and ImageJ's escape
        1e3: "mm millimeter",
        1e4: "cm centimeter",
        1e5: "dm decimeter",
        1e6: "m meter",
    }.items()
    for name in names.split()
}


def micrometres(length: float | str | None, unit: str | None) -> float | None:
    """None if the length is missing, or its unit is missing or no length, such as "pixel"."""
    factor = _MICROMETRES_IN.get(str(unit).strip().lower().replace("metre", "meter").replace("meters", "meter"))
    if length is None or factor is None:
        return None
    return float(f"{float(length) * factor:.15g}")  # without the last bit's noise: 700 nm is 0.7


def is_size(length: float | None) -> bool:
    return length is not None and math.isfinite(length) and length > 0


def check_voxel_size(voxel_size: Any) -> Triple:
    shown = " ".join(repr(voxel_size).split())
    refusal = VascdaskError(f"--voxel-size must be three finite positive numbers, Z Y X in micrometres, not {shown}")
    try:
        z, y, x = map(float, voxel_size)
    except (TypeError, ValueError):
        raise refusal from None
    if isinstance(voxel_size, str) or not all(map(is_size, (z, y, x))):
        raise refusal
    return z, y, x


def check_proportions(name: str, voxel_size: Triple) -> Triple:
    if (ratio := max(voxel_size) / min(voxel_size)) > MOST_ANISOTROPY:
        raise VascdaskError(
            f"a voxel of {name} would be {' × '.join(f'{side:g}' for side in voxel_size)} µm, {ratio:,.0f} times as "
            f"long as wide, and the limit is {MOST_ANISOTROPY}; check the units, and pass --voxel-size Z Y X in µm"
        )
    return voxel_size


def unit_symbol(unit: str | None) -> str | None:
    """One spelling for each unit of length, such as "mm" or "um"; None for anything else."""
    factor = micrometres(1, unit)
    return next((name for name, size in _MICROMETRES_IN.items() if size == factor), None)
