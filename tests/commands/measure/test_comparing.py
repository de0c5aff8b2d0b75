import shutil

import numpy as np
import pytest
from pytest import approx

import vascdask
from vascdask.cli import main
from vascdask.commands.compare.command import compare
from vascdask.commands.measure.command import measure
from vascdask.core.sheets import read_sheet
from vascdask.errors import VascdaskError
from vascdask.evaluation.typed_graphs import graph_from_paths

SHEET = "Result;Animal;Group;Sex;Slice\na;007;+/+;f;1\nb;007;+/+;f;2\nc;008;+/+;m;1\nd;009;$KO_$;m;1\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory, volume):
    """Length densities of 100, 200 (in three times the volume), 300 and 400 mm/mm³."""
    folder = tmp_path_factory.mktemp("study")
    for name, vessels, depth in (("a", 1, 2), ("b", 6, 6), ("c", 3, 2), ("d", 4, 2)):
        graph = graph_from_paths([(2, (10 + 10 * k, 50, 0), (10 + 10 * k, 50, 100)) for k in range(vessels)])
        measure(graph, folder / name, atlas=volume(np.ones((depth, 2, 1), int) * [1, 2], 50), maps=False)
    (folder / "samples.csv").write_text(SHEET)
    return folder


def test_the_animal_is_the_unit(study, tmp_path):
    comparison = compare(study / "samples.csv", tmp_path, measures=["volume_fraction"])
    animals = read_sheet(tmp_path / "animals.csv", dict.fromkeys(["animal", "group", "region", "hemisphere"], str))
    rows = animals[animals.region == "label 2"]
    assert rows[["animal", "Sex", "results"]].values.tolist() == [["007", "f", 2], ["008", "m", 1], ["009", "m", 1]]
    assert list(rows.length_density_mm_per_mm3) == approx([175, 300, 400])
    assert "Slice" not in animals and "pooled although they differ in Slice" in comparison.notes[0]
    groups = comparison.groups.query("region == 'whole volume' and measure == 'length_density_mm_per_mm3'")
    np.testing.assert_allclose(groups[["animals", "mean", "sd"]], [[2, 237.5, 125 / 2**0.5], [1, 400, np.nan]])
    assert comparison.differences.empty
    assert (tmp_path / "groups.pdf").read_bytes().startswith(b"%PDF")


def test_different_settings_are_flagged_and_estimates_are_not(phantom, phantom_result, tmp_path, capsys):
    other = vascdask.run(phantom.image[:40] * 2.0, tmp_path / "other", voxel_size=phantom.voxel_size, longest_bridge=0)
    shutil.rmtree(other.folder.path / "measures")
    (tmp_path / "samples.csv").write_text(f"result,animal,group\n{phantom_result.folder},1,a\nother,2,b\n")
    assert main(["compare", str(tmp_path / "samples.csv"), "-o", str(tmp_path / "out")]) == 0
    assert "results differ in longest-bridge: none (a) and 0.0 (b)" in capsys.readouterr().err
    assert set(read_sheet(tmp_path / "out" / "differences.csv", ["setting"]).setting) == {"longest-bridge"}


def test_a_filter_that_only_some_results_went_through_is_flagged(phantom_result, tmp_path):
    vascdask.edit(phantom_result, tmp_path / "filtered", least_confidence=0.9, largest_piece=True)
    (tmp_path / "samples.csv").write_text(f"result,animal,group\n{phantom_result.folder},1,a\nfiltered,2,b\n")
    notes = vascdask.compare(tmp_path / "samples.csv", tmp_path / "out").notes
    assert "results differ in least-confidence: none (a) and 0.9 (b)" in notes


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("a,1,x\n./a/,2,y", {}, "more than once"),
        ("a,1,KO\nb,2,ko", {}, "KO and ko"),
        ("nowhere,1,x", {}, "nowhere is not a result"),
        ("a,1,x", {"regions": ["cortex"]}, "no result has a region"),
        ("a,1,x", {"measures": ["girth"]}, "no measure named girth"),
    ],
)
def test_faults_are_named(study, tmp_path, rows, options, message):
    (study / "faulty.csv").write_text(f"result,animal,group\n{rows}\n")
    with pytest.raises(VascdaskError, match=message):
        compare(study / "faulty.csv", tmp_path, **options)


@pytest.mark.parametrize("slip", ["Control", "control.", "ｃｏｎｔｒｏｌ"])
def test_a_slip_in_a_name_makes_no_group_of_its_own(tmp_path, slip):
    (tmp_path / "a.csv").write_text(f"result,animal,group\na,1,control\nb,2,{slip}\n", "utf-8")
    with pytest.raises(VascdaskError, match="spell them alike"):
        vascdask.compare(tmp_path / "a.csv", tmp_path / "out")
