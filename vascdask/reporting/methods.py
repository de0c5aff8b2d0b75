"""The settings of a run as a paragraph for a methods section."""

from typing import Any

from vascdask.reporting.revisions import describe_revisions

SEGMENTER_PHRASES = {
    "crever": "by iterative region growing (CREVER; Almasi, 2015)",
    "level-set": "with a level set (Almasi, 2015)",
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
    "smallest-radius": ("smallest radius", " µm"),
    "largest-radius": ("largest radius", " µm"),
}


def write_paragraph(summary: dict[str, Any]) -> str:
    settings, estimated = summary["settings"], summary.get("estimated", [])
    kind = "mask" if settings["segmented"] else "image"
    shape, voxel_size = format_setting(summary["input"]["shape"], 9), format_setting(settings["voxel-size"], 6)
    sentences = [
        f"A vessel graph was extracted with vascdask {summary['vascdask_version']} from a 3-D {kind} of "
        f"{shape} voxels, each {voxel_size} µm (z, y, x)"
    ]
    if settings.get("threshold") is not None:
        sentences.append(f"Values above {format_setting(settings['threshold'], 9)} were taken as vessel")
    if labels := settings.get("label"):
        sentences.append(f"Voxels with the label {' or '.join(map(str, labels))} were taken as vessel")
    if not settings["segmented"]:
        vessels = "Vessels, darker than the tissue," if settings["dark-vessels"] else "Vessels"
        sentences.append(
            f"{vessels} were segmented {SEGMENTER_PHRASES.get(settings['segmenter'], settings['segmenter'])}"
        )
    for opening, wanted in (("Estimated from the image were", True), ("Set by the user were", False)):
        given = [name for name in FIGURES if settings.get(name) is not None and (name in estimated) == wanted]
        figures = [
            f"{FIGURES[name][0]} {format_setting(settings[name], 4 if wanted else 9)}{FIGURES[name][1]}"
            for name in given
        ]
        sentences += [f"{opening}: {'; '.join(figures)}"] if figures else []
    sentences += [METHOD_PHRASES[settings["method"]].format_map(settings), _describe_bridges(summary)]
    sentences.append(f"Radii were measured from the {'mask' if settings['segmented'] else 'profile of the image'}")
    sentences += describe_revisions(summary)
    if settings.get("vessels"):
        sentences.append(f"Flow was inferred from the branching, taking the vessels to be {settings['vessels']}")
    if settings.get("ends"):
        sentences.append("Flows and pressures were solved from a list of inlets and outlets")
    return ". ".join(sentences) + "."


def cited_references(text: str) -> list[str]:
    return [reference for author, reference in REFERENCES.items() if f"{author}, " in text]


def format_setting(value: Any, digits: int) -> str:
    """A setting as people write it."""
    if isinstance(value, list | tuple):
        return " × ".join(format_setting(item, digits) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{float(f'{value:.{digits}g}'):.12g}" if isinstance(value, float) else str(value)


def _describe_bridges(summary: dict[str, Any]) -> str:
    longest, totals = summary["settings"].get("longest-bridge"), summary["totals"]
    if not totals.get("bridged_um"):
        return "No gaps were bridged"
    limit = "" if longest is None else f" of up to {longest:g} µm"
    return f"Bridges across gaps{limit} make up {totals['bridged_um'] / totals['length_um']:.1%} of the length"
