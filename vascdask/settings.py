"""The options of a run that say what is computed and on which device, and the defaults of the other commands.

The command line shows these without importing the commands, which is slow.
"""

from dataclasses import astuple, dataclass, field, fields
from math import isfinite
from numbers import Integral, Real
from typing import Any, cast

from vascdask.errors import VascdaskError

SETTLE_SECONDS = 120  # of `ingest`: a dataset that has changed within this time is taken to be still arriving
GROUP_TESTS = ("welch", "permutation")  # of `compare`; the first is the default
FALSE_DISCOVERY_RATE = 0.05  # of the changes that `register` and `track` call; the usual choice
NO_SHRINKAGE = 1.0  # of `measure`: a length in the image over the same length in life
PHANTOM_KIND, PHANTOM_SHAPE, PHANTOM_SEED = "lightsheet", (128, 128, 128), 0  # of `synth`

MOST_VESSELNESS = 0.85  # a perfect tube scores 0.86
MASK, GRAPH, NOTHING = "mask", "graph", "nothing"  # the first thing that an option changes
# The options with which users bring their own segmentation. The setting `segmenter` records which one they used.
USER_SEGMENTERS = {"mask": "--mask", "model": "--model", "function": "a segmenter function"}
MOST_PATCH_EDGE = 4096  # voxels, of --patch and --halo; more is surely a typing error
CALIBRATED = (
    "background",
    "noise",
    "noise_growth",
    "contrast",
    "smoothing",
    "blur",
    "smallest_radius",
    "largest_radius",
    "lumen_radius",
    "tails",
)


def _option(default: Any, changes: str, **rules: Any) -> Any:
    return field(default=default, metadata={"changes": changes, **rules})


@dataclass(frozen=True)
class Settings:
    """Lengths are in micrometres, and levels in the image's units. What is None is estimated."""

    segmented: bool = _option(False, MASK)
    threshold: float | None = _option(None, MASK, least=-float("inf"))
    label: int | tuple[int, ...] | None = _option(None, MASK, recorded_if_set=True)
    dark_vessels: bool = _option(False, MASK)
    check_input: bool = _option(True, NOTHING)
    segmenter: str = _option("crever", MASK, choices=("crever", "level-set"), or_else=USER_SEGMENTERS)
    halo: int | tuple[int, ...] | None = _option(None, MASK, least_voxels=0, recorded_if_set=True)
    patch: int | tuple[int, ...] | None = _option(None, MASK, least_voxels=1, recorded_if_set=True)
    normalise: str | None = _option(None, MASK, choices=("none", "z-score", "min-max"), recorded_if_set=True)
    grey_range: tuple[float, ...] | None = _option(None, MASK, least=-float("inf"), count=2, recorded_if_set=True)
    percentiles: tuple[float, ...] | None = _option(None, MASK, least=0, count=2, recorded_if_set=True)
    background: float | None = _option(None, MASK, least=-float("inf"))
    noise: float | None = _option(None, MASK, above=0)
    noise_growth: float | None = _option(None, MASK, least=-float("inf"))
    contrast: float | None = _option(None, MASK, above=0)
    smoothing: float | None = _option(None, MASK, least=0)
    blur: tuple[float, ...] | None = _option(None, MASK, least=0, count=3)
    smallest_radius: float | None = _option(None, MASK, above=0)
    largest_radius: float | None = _option(None, MASK, above=0)
    lumen_radius: float | None = _option(None, MASK, least=0, recorded_if_set=True)
    binning: int | None = _option(None, MASK, choices=(1, 2, 4, 8), recorded_if_set=True)
    tails: tuple[float, ...] | None = _option(None, MASK, least=-float("inf"), count=2, recorded_if_set=True)
    method: str = _option("network", GRAPH, choices=("network", "tree"))
    points: str = _option("medial", GRAPH, choices=("medial", "convexity"))
    longest_bridge: float | None = _option(None, GRAPH, least=0)
    least_vesselness: float = _option(0.3, GRAPH, above=0)
    curvature: str = _option("absolute", GRAPH, choices=("absolute", "quadratic", "unoriented", "none"))
    topology: str = _option("spanning", GRAPH, choices=("spanning", "arborescence"))
    device: str = _option("cpu", NOTHING, choices=("cpu", "cuda"))
    orient: bool = _option(True, GRAPH)
    vessels: str | None = _option(None, GRAPH, choices=("arteries", "veins"))
    root: tuple[float, ...] | None = _option(None, GRAPH, least=-float("inf"), count=3)

    def __post_init__(self) -> None:
        for option in fields(self):
            value, rules = getattr(self, option.name), option.metadata
            if "choices" in rules and value not in (*rules["choices"], *rules.get("or_else", ()), option.default):
                raise VascdaskError(
                    f"{flag(option.name)} must be {' or '.join(map(str, rules['choices']))}, not {value!r}"
                )
            if value is not None and rules.keys() & {"least", "above"}:
                object.__setattr__(self, option.name, check_numbers(option.name, value, dict(rules)))
            if value is not None and "least_voxels" in rules:
                object.__setattr__(self, option.name, _check_voxels(option.name, value, rules["least_voxels"]))
        self._check_user_segmenter()
        if self.device != Settings.device and self.method != "tree" and self.segmenter != "model":
            raise VascdaskError(f"--device does not apply to --method {self.method}, unless it has a --model")
        for name in ("points",) if self.method == "tree" else ("least_vesselness", "curvature", "topology"):
            if getattr(self, name) != getattr(Settings, name):
                raise VascdaskError(f"{flag(name)} does not apply to --method {self.method}")
        if not 0 < (self.least_vesselness or 0) <= MOST_VESSELNESS:
            raise VascdaskError(
                f"--least-vesselness must be above 0 and at most {MOST_VESSELNESS}, not {self.least_vesselness}"
            )
        if self.binning and (self.segmented or self.segmenter not in choices_of("segmenter")):
            raise VascdaskError("--binning applies only to an image that one of our segmenters is given")
        if self.tails and not 0 <= self.tails[0] <= 1:
            raise VascdaskError(f"--tails needs a share from 0 to 1 and then a length, not {self.tails}")
        if not self.orient and (self.vessels or self.root):
            raise VascdaskError("--vessels and --root need the orientation that --no-orient turns off")
        if self.threshold is not None and not self.has_given_mask:
            raise VascdaskError(
                "--threshold turns a probability map into a mask, so it needs --segmented, --mask or --model"
            )
        if self.label is not None:
            object.__setattr__(self, "label", _check_labels(self.label))
            if not self.has_given_mask or self.threshold is not None:
                raise VascdaskError(
                    "--label chooses the vessels of a mask, so it needs --segmented and no --threshold; "
                    "--mask or --model can take the place of --segmented"
                )
        if self.segmented and (unused := [*self.overrides, *["dark_vessels"] * self.dark_vessels]):
            raise VascdaskError(f"{flag(unused[0])} describes an image, but --segmented says that the input is a mask")

    def _check_user_segmenter(self) -> None:
        own, runs_patches = USER_SEGMENTERS.get(self.segmenter), self.segmenter in ("model", "function")
        if own and self.segmented:
            raise VascdaskError(f"{own} needs an image, but --segmented says that the input is a mask")
        if own and self.method == "tree":
            raise VascdaskError(f"{own} does not apply to --method tree, which finds its vessels in the image itself")
        for name in ("halo", "patch", "normalise", "grey_range", "percentiles"):
            if getattr(self, name) is not None and not runs_patches:
                raise VascdaskError(f"{flag(name)} applies only to --model, or in Python to a segmenter function")
        if runs_patches and self.halo is None:
            raise VascdaskError(f"{own} needs --halo Z Y X: how many voxels it must see on each side of a voxel")
        if self.segmenter == "model" and self.normalise is None:
            choices = " or ".join(choices_of("normalise"))
            raise VascdaskError(f"--model needs --normalise {choices}: how its training images were scaled")
        for name, most in (("grey_range", float("inf")), ("percentiles", 100)):
            if not (ends := getattr(self, name)):
                continue
            if self.normalise != "min-max" or (self.grey_range and self.percentiles):
                raise VascdaskError("one of --grey-range and --percentiles may give the ends of --normalise min-max")
            if not ends[0] < ends[1] <= most:
                limit = f" of at most {most}" * isfinite(most)
                raise VascdaskError(f"{flag(name)} must be a low and then a higher number{limit}, not {ends}")

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        """A mask, a model or a function is not kept, as every task is sent the settings."""
        from difflib import get_close_matches

        options = _name_segmenter(options)
        known = [option.name for option in fields(cls)]
        for name in options.keys() - known:
            hint = "".join(f"; did you mean {close}?" for close in get_close_matches(name, known, 1))
            raise VascdaskError(f"there is no setting named {name}{hint}")
        return cls(**options)

    @property
    def has_given_mask(self) -> bool:
        """Whether the user, and not one of our segmenters, says which voxels are vessel."""
        return self.segmented or self.segmenter in USER_SEGMENTERS

    @property
    def uses_models(self) -> bool:
        """Whether fitted models judge the vessels, which gives each segment a confidence."""
        return not self.segmented and self.method == "network"

    @property
    def overrides(self) -> dict[str, Any]:
        """The calibrated figures that the user gave."""
        return {name: getattr(self, name) for name in CALIBRATED if getattr(self, name) is not None}

    @property
    def labels(self) -> tuple[int, ...] | None:
        return cast(tuple[int, ...] | None, self.label)

    def changing(self, what: str) -> dict[str, Any]:
        """An option that stored requests lack is `recorded_if_set`, so that their results still count as done."""
        return {
            option.name: value
            for option, value in zip(fields(self), astuple(self), strict=True)
            if option.metadata["changes"] == what
            and not (option.metadata.get("recorded_if_set") and value == option.default)
        }


def choices_of(name: str) -> tuple[Any, ...]:
    return next(option.metadata["choices"] for option in fields(Settings) if option.name == name)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _name_segmenter(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with the kind of any mask, model or function of the user's as the `segmenter`."""
    options = dict(options)
    kinds = [kind for kind in ("mask", "model") if options.pop(kind, None) is not None]
    if options.pop("mask_channel", None) is not None and "mask" not in kinds:
        raise VascdaskError("--mask-channel chooses a channel of --mask, which is not given")
    if callable(named := options.get("segmenter")):
        kinds.append("function")
    elif named is not None and named not in kinds:
        if named not in choices_of("segmenter"):
            raise VascdaskError(f"--segmenter must be {' or '.join(choices_of('segmenter'))}, not {named!r}")
        kinds.append(named)
    if len(kinds) > 1:
        first, second = (USER_SEGMENTERS.get(kind, "--segmenter") for kind in kinds[:2])
        raise VascdaskError(f"{first} and {second} each say which voxels are vessel; give only one")
    return options | {"segmenter": kinds[0]} if kinds else options


def _check_voxels(name: str, value: Any, least: int) -> tuple[int, ...]:
    values = tuple(value) if hasattr(value, "__iter__") else (value,) * 3
    if len(values) != 3 or not all(isinstance(v, Integral) and least <= int(v) <= MOST_PATCH_EDGE for v in values):
        raise VascdaskError(
            f"{flag(name)} must be whole numbers of voxels along z, y and x, from {least} to {MOST_PATCH_EDGE}, "
            f"not {value}"
        )
    return tuple(map(int, values))


def _check_labels(value: Any) -> tuple[int, ...]:
    values = tuple(value) if hasattr(value, "__iter__") else (value,)
    if not values or not all(isinstance(each, Integral) for each in values):
        raise VascdaskError(f"--label must be one or more whole numbers, not {value}")
    return tuple(sorted({*map(int, values)}))


def check_numbers(name: str, value: Any, rules: dict[str, Any]) -> float | tuple[float, ...]:
    count, values = rules.get("count", 1), tuple(value) if hasattr(value, "__iter__") else (value,)
    least, above = rules.get("least", -float("inf")), rules.get("above", -float("inf"))
    if len(values) != count or not all(
        isinstance(v, Real) and isfinite(v) and least <= v and above < v for v in values
    ):
        bound = f" above {above}" if isfinite(above) else f" of at least {least}" if isfinite(least) else ""
        raise VascdaskError(
            f"{flag(name)} must be {'a number' if count == 1 else f'{count} numbers'}{bound}, not {value}"
        )
    return tuple(map(float, values)) if count > 1 else float(values[0])
