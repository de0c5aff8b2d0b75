"""The settings of a run as a paragraph for a methods section."""

from typing import Any

from vascdask.core.boxes import Box
from vascdask.reporting.revisions import describe_revisions
from vascdask.settings import NO_SHRINKAGE, USER_SEGMENTERS

SEGMENTER_PHRASES = {
    "crever": "by iterative region growing (CREVER; Almasi, 2015)",
    "level-set": "with a level set (Almasi, 2015)",
}
SCALING_PHRASES = {
    "none": "not normalised",
    "z-score": "standardised by the mean and standard deviation of the whole image",
    "min-max": "scaled to between 0 and 1 by the least and greatest values of the whole image",
}
METHOD_PHRASES = {
    "network": "The mask was thinned to its axis, and a graph with loops was chosen from candidate vessels by binary "
    "integer programming (Almasi, 2015), with {points} critical points",
    "tree": "Centrelines were traced as trees (Zhang, 2019), with a least vesselness of {least-vesselness:g}, the "
    "curvature term '{curvature}' and the topology '{topology}'",
}
REFERENCES = {
    "Almasi": "Almasi S (2015). Identification and Registration of Vascular Networks via Geometrical Graph-based "
    "Models. PhD dissertation, Tufts University.",
    "Zhang": "Zhang Z (2019). Vessel Tree Reconstruction with Divergence Prior. MSc thesis, The University of Western "
    "Ontario.",
}
FIGURES = {
    "background": ("background", " grey levels"),
    "noise": ("noise", " grey levels"),
    "contrast": ("vessel contrast", " grey levels"),
    "smoothing": ("smoothing σ", " µm"),
    "blur": ("point spread σ", " µm in z, y, x"),
    "smallest-radius": ("the filters' scale for thin vessels, a radius of", " µm"),
    "largest-radius": ("the filters' scale for wide vessels, a radius of", " µm"),
}
SIZES = ("voxel-size", "blur")


def write_paragraph(
    summary: dict[str, Any], measures: dict[str, Any] | None = None, registration: dict[str, Any] | None = None
) -> str:
    """From the records of a result, and of any measures and registration in it."""
    settings, estimated = summary["settings"], summary.get("estimated", [])
    kind = "mask" if settings["segmented"] else "image"
    shape, voxel_size = format_setting(summary["input"]["shape"], 9), format_setting(settings["voxel-size"], 6)
    sentences = [
        f"A vessel graph was extracted with vascdask {summary['vascdask_version']} from a 3-D {kind} of "
        f"{shape} voxels, each {voxel_size} µm (z, y, x)"
    ]
    if roi := settings.get("roi"):
        sentences.append(f"These were the voxels {Box(roi[::2], roi[1::2])} of a larger {kind}")
    if binning := summary.get("binning"):
        sentences.append(f"It was binned to voxels {binning} times as wide as the finest")
    if not settings["segmented"]:
        vessels = "Vessels, darker than the tissue," if settings["dark-vessels"] else "Vessels"
        sentences.append(f"{vessels} were {_describe_segmenter(settings)}")
    if settings.get("threshold") is not None:
        sentences.append(f"Values above {format_setting(settings['threshold'], 9)} were taken as vessel")
    if labels := settings.get("label"):
        sentences.append(f"Voxels with the label {' or '.join(map(str, labels))} were taken as vessel")
    for opening, wanted in (("Estimated from the image were", True), ("Set by the user were", False)):
        given = [name for name in FIGURES if settings.get(name) is not None and (name in estimated) == wanted]
        figures = [
            f"{FIGURES[name][0]} {format_setting(settings[name], 4 if wanted else 9)}{FIGURES[name][1]}"
            for name in given
        ]
        sentences += [f"{opening}: {'; '.join(figures)}"] if figures else []
    if radius := settings.get("lumen-radius"):
        sentences.append(f"Only the walls were stained, and lumens of about {radius:.3g} µm in radius were closed")
    share, length = settings.get("tails") or (0, 0)
    if share and length:
        sentences.append(
            f"Projection tails were removed by subtracting {share:.0%} of the mean contrast of the preceding planes, "
            f"weighted by an exponential of length {abs(length):.3g} µm"
        )
    sentences += [METHOD_PHRASES[settings["method"]].format_map(settings), _describe_bridges(summary)]
    if summary.get("models"):
        judged = "Bridges" if settings["segmenter"] in USER_SEGMENTERS else "Candidates"
        sentences.append(f"{judged} were also judged by models fitted to synthetic images ({summary['models']})")
    sentences.append(f"Radii were measured from the {'mask' if settings['segmented'] else 'profile of the image'}")
    sentences += describe_revisions(summary)
    if settings.get("vessels"):
        sentences.append(f"Flow was inferred from the branching, taking the vessels to be {settings['vessels']}")
    if settings.get("ends"):
        sentences.append("Flows and pressures were solved from a list of inlets and outlets")
    sentences += describe_measuring(measures) if measures else []
    sentences += [_describe_registration(registration)] if registration else []
    return ". ".join(sentences) + "."


def describe_measuring(measures: dict[str, Any]) -> list[str]:
    """Sentences, without their full stops, on what `measure` counted and how it corrected that."""
    options, atlas = measures["options"], measures["atlas"]
    sentences = [f"Measures were taken within {measures['tissue']}"]
    for name, subject in (("tissue", "The tissue mask"), ("exclude", "The exclusion mask")):
        sentences += [f"{subject} was {_name_input(options[name])}"] if options[name] else []
    if options["shrinkage"] != NO_SHRINKAGE:
        sentences.append(
            f"Lengths and diameters were divided by a linear shrinkage factor of {options['shrinkage']:g}, and "
            "volumes by its cube"
        )
    return sentences + ([f"Regions were those of the atlas in {_name_input(atlas['path'])}"] if atlas else [])


def cited_references(text: str) -> list[str]:
    return [reference for author, reference in REFERENCES.items() if f"{author}, " in text]


def list_settings(settings: dict[str, Any]) -> dict[str, str]:
    """Every setting that has a value, as text. Sizes are written with × and other lists with commas."""
    return {
        name: format_setting(value, 6, " × " if name in SIZES else ", ")
        for name, value in settings.items()
        if value is not None
    }


def format_setting(value: Any, digits: int, separator: str = " × ") -> str:
    """A setting as people write it."""
    if isinstance(value, list | tuple):
        return separator.join(format_setting(item, digits) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{float(f'{value:.{digits}g}'):z.12g}" if isinstance(value, float) else str(value)


def _name_input(path: str | None) -> str:
    return "an array" if path in (None, "array") else f"'{str(path).rpartition('/')[2]}'"


def _describe_segmenter(settings: dict[str, Any]) -> str:
    if "mask" in settings:
        return f"taken from a mask of the same voxels ({_name_input(settings['mask'])})"
    if "model" in settings:
        means = f"network {_name_input(settings['model'])} (SHA-256 {settings['model-sha256'][:12]}) in ONNX Runtime"
    elif "function" in settings:
        means = f"Python function '{settings['function']}'"
    else:
        return f"segmented {SEGMENTER_PHRASES.get(settings['segmenter'], settings['segmenter'])}"
    scaling = SCALING_PHRASES[settings.get("normalise") or "none"]
    for name, noun in (("grey-range", "the grey levels"), ("percentiles", "the image's percentiles")):
        if ends := settings.get(name):
            scaling = f"scaled and clipped to between 0 and 1 at {noun} {format_setting(ends, 9, ' and ')}"
    return (
        f"segmented by the {means}, in overlapping patches of {format_setting(settings['patch'], 9)} voxels of which "
        f"{format_setting(settings['halo'], 9)} on each side were discarded. Its input was {scaling}"
    )


def _describe_registration(registration: dict[str, Any]) -> str:
    fixed, settings = registration["inputs"][0], registration["settings"]
    return (
        f"The graph was {'mirrored and ' * settings['mirrored']}registered to "
        f"{f'the graph {_name_input(fixed)}' if fixed else 'another'} by graph matching (after Almasi, 2015), starting "
        f"from {'landmarks' if settings['landmarks'] else 'a search for its pose'}"
    )


def _describe_bridges(summary: dict[str, Any]) -> str:
    longest, totals = summary["settings"].get("longest-bridge"), summary["totals"]
    if not totals.get("bridged_um"):
        return "No gaps were bridged"
    limit = "" if longest is None else f" of up to {longest:g} µm"
    return f"Bridges across gaps{limit} make up {totals['bridged_um'] / totals['length_um']:.1%} of the length"
