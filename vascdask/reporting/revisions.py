"""What was done to a graph after tracing, as sentences for the methods paragraph."""

from collections import Counter
from itertools import pairwise
from typing import Any

CORRECTION_NOUNS = {"delete": "deletion", "join": "join", "cut": "cut", "uncross": "parted crossing"}
FILTER_PHRASES = {
    "exclude": "Vessels within an exclusion mask were removed",
    "least-confidence": "Segments with a confidence under {:g} were removed",
    "shortest-spur": "Dead-end branches shorter than {:g} µm were pruned",
    "shortest-piece": "Connected pieces shorter than {:g} µm were removed",
    "largest-piece": "All but the largest connected piece was removed",
}


def describe_revisions(summary: dict[str, Any]) -> list[str]:
    """The sentences have no full stops."""
    sentences = [sentence for edit in summary.get("edits", ()) for sentence in _describe_edit(edit)]
    if "classification" in summary:
        sentences.append(_describe_classes(summary["classification"]))
    if summary["settings"].get("flow-from-classes"):
        sentences.append("Directions of flow were solved by Poiseuille's law, from the arteries to the veins")
    return sentences


def _describe_classes(record: dict[str, Any]) -> str:
    count, has_stain = len(record["marks"]), record["artery-stain"] or record["stain-channel"] is not None
    sources = [f"{count:,} marked seed{'s' * (count > 1)}"] * bool(count) + ["an arterial stain"] * bool(has_stain)
    subject = f"Arteries and veins were grown from {' and '.join(sources)}, and" if sources else "Larger vessels were"
    return (
        f"{subject} told from capillaries (typical radius {record['capillary_radius_um']:.3g} µm) by their width and "
        "continuity"
    )


def _describe_edit(edit: dict[str, Any]) -> list[str]:
    sentences, lengths = [], edit["length_um"]
    if counts := Counter(CORRECTION_NOUNS[correction["action"]] for correction in edit["corrections"]):
        made = ", ".join(f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts.items())
        sentences.append(f"The graph was corrected by manual edits ({made})")
    for (_, before), (step, after) in pairwise(lengths.items()):
        if step in FILTER_PHRASES:
            share = (before - after) / (lengths["source"] or 1)
            sentences.append(f"{FILTER_PHRASES[step].format(edit[step])} ({share:.1%} of the length)")
    return sentences
