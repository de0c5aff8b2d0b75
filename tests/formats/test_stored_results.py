"""Results that earlier releases wrote. They are never regenerated."""

import shutil
from pathlib import Path

import pytest

import vascdask

VERSION_1 = Path(__file__).parent / "version-1"


def test_a_result_in_format_1_opens_whole():
    result = vascdask.open_result(VERSION_1)
    totals = result.summary["totals"]
    assert result.summary["format_version"] == 1
    assert [len(result.nodes), len(result.segments), len(result.points)] == [
        totals[name] for name in ("nodes", "segments", "points")
    ]
    assert result.segments.length_um.sum() == pytest.approx(totals["length_um"])
    assert result.to_networkx().number_of_edges() == totals["segments"] > 0
    assert result.mask.shape == tuple(result.summary["input"]["shape"]) and result.mask.any()


def test_a_result_in_format_1_has_areas_but_no_axes(tmp_path):
    edited = vascdask.edit(VERSION_1, tmp_path / "edited", shortest_spur=1)
    segments = vascdask.measure(edited, tmp_path / "measures", maps=False).segments
    assert list(segments.section_area_um2) == pytest.approx(list(segments.volume_um3 / segments.length_um))
    assert segments[["major_axis_um", "minor_axis_um"]].isna().all(axis=None)


def test_a_result_from_a_later_release_is_refused(tmp_path):
    summary = shutil.copytree(VERSION_1, tmp_path / "result") / "summary.json"
    summary.write_text(summary.read_text().replace('"format_version": 1', '"format_version": 99'))
    with pytest.raises(vascdask.VascdaskError, match="upgrade"):
        vascdask.open_result(summary.parent)
