"""The tests and the figures of `compare`."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from imagecodecs import png_decode
from pytest import approx
from scipy import stats

import vascdask
from tests.formats.test_stored_results import VERSION_1
from vascdask.cli import main
from vascdask.commands.compare.significance import compare_groups
from vascdask.evaluation.typed_graphs import graph_from_paths

DENSITY = "length_density_mm_per_mm3"
COUNTS = {"sham": [6, 7, 9, 8], "stroke": [3, 2, 4]}  # of capillaries in each animal, each 100 mm/mm³


def animals_of(values, groups, names=None):
    """`values` has a row for each region and a column for each animal."""
    regions, animals = np.indices(values.shape).reshape(2, -1)
    labels = {"animal": np.array(names or range(len(groups)), str)[animals], "group": np.array(groups)[animals]}
    place = {"region_id": pd.array(regions), "region": "", "hemisphere": "both", "vessel_class": "all"}
    return pd.DataFrame(labels | place | {"x": values.ravel()})


@pytest.mark.parametrize("test", ["welch", "permutation"])
def test_groups_that_do_not_differ_give_one_small_p_value_in_twenty(test):
    values = np.random.default_rng(0).lognormal(5, 0.15, (2000, 11))
    tests, _ = compare_groups(animals_of(values, ["a"] * 5 + ["b"] * 6), ["x"], "a", test)
    assert (tests.p_value < 0.05).mean() == approx(0.05, abs=0.015)
    assert ((tests.ci_low < 0) & (tests.ci_high > 0)).mean() == approx(0.95, abs=0.015)
    assert tests.q_value.min() > 0.05


def test_the_false_discovery_rate_is_across_regions_and_gaps_are_no_animals():
    values = np.random.default_rng(0).normal(100, 5, (60, 10))
    values[:10, 5:] -= 30
    values[10, :2], values[11, :4], values[12] = np.nan, np.nan, 7
    tests, _ = compare_groups(animals_of(values, ["a"] * 5 + ["b"] * 5), ["x"], "a", "welch")
    tests = tests.set_index("region_id")
    assert set(range(10)) <= set(called := tests.index[tests.q_value < 0.05]) and len(called) <= 11
    assert tests.p_value[10] == approx(stats.ttest_ind(values[10, 5:], values[10, 2:5], equal_var=False).pvalue)
    assert list(tests.control_animals[[10, 11]]) == [3, 1] and tests.p_value[[11, 12]].isna().all()
    assert list(tests.q_value.dropna()) == approx(stats.false_discovery_control(tests.p_value.dropna()))


@pytest.mark.parametrize("test", ["welch", "permutation"])
def test_the_same_animals_in_two_groups_are_compared_in_pairs(test):
    before = np.array([100.0, 200, 300, 400, 500, 600])
    after = before - [9, 10, 11, 12, 10, 8]
    table = animals_of(np.array([[*before, *after[::-1], 5]]), ["before"] * 6 + ["after"] * 7, [*"abcdeffedcbag"])
    tests, notes = compare_groups(table, ["x"], "before", test, paired=True)
    assert tests.p_value[0] == approx(stats.ttest_rel(after, before).pvalue if test == "welch" else 2 / 64)
    assert tests.difference[0] == approx(-10) and "in pairs; the 1 with no pair" in notes[0]


@pytest.fixture(scope="module")
def study(tmp_path_factory, volume):
    """Each animal has two like slices, with one artery and some capillaries, all at a depth of 30 µm."""
    folder, rows = tmp_path_factory.mktemp("study"), ["result,animal,group"]
    for group, counts in COUNTS.items():
        for animal, count, name in [(f"{group}{n}", n, f"{group}{n}{side}") for n in counts for side in "lr"]:
            graph = graph_from_paths([(2.2 + 4 * (k == 0), (30, 9 * k, 0), (30, 9 * k, 100)) for k in range(count + 1)])
            graph.segments["vessel_class"] = ["artery"] + ["capillary"] * count
            vascdask.measure(graph, folder / name, tissue=volume(np.ones((2, 2, 2)), 50), surface_z=0, maps=False)
            rows.append(f"{name},{animal},{group}")
    (folder / "samples.csv").write_text("\n".join(rows))
    return folder


def test_slices_are_not_counted_as_animals(study, tmp_path, capsys):
    assert main(["compare", str(study / "samples.csv"), "-o", str(tmp_path), "--control", "stroke"]) == 0
    assert "sham less stroke, in the whole volume (welch test)" in capsys.readouterr().out
    row = pd.read_csv(tmp_path / "tests.csv").query(f"measure == '{DENSITY}' and vessel_class == 'capillary'").iloc[0]
    expected = stats.ttest_ind(*(100 * np.array(counts) for counts in COUNTS.values()), equal_var=False)
    assert [row.animals, row.control_animals, row.difference] == approx([4, 3, 450])
    assert [row.ci_low, row.ci_high, row.p_value] == approx([*expected.confidence_interval(), expected.pvalue])

    diameters, depths = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("diameters", "depths"))
    own = "animal == 'stroke3' and vessel_class == 'all'"
    np.testing.assert_allclose(diameters.query(own)[["from_um", "length_share"]], [[4, 0.75], [12, 0.25]])
    assert list(depths.query(own)[DENSITY]) == approx([0, 1600, 0, 0], rel=0.01)
    for name in ("diameters", "depths"):
        colours = png_decode((tmp_path / f"{name}.png").read_bytes())[60:, :, :3]  # below the legend
        assert all((colours == colour).all(2).sum() > 100 for colour in ((0, 0x72, 0xB2), (0xD5, 0x5E, 0)))


def test_a_measure_that_some_results_lack_is_made(tubes, trace, tmp_path):
    masks = [tubes((20, 20 * k, 40), (3, (9, 9, -9), (9, 9, 50))) for k in (1, 2)]
    results, old = [trace(mask) for mask in masks], shutil.copytree(VERSION_1, tmp_path / "old")
    vascdask.measure(results[0], surface_z=0)
    vascdask.measure(results[1], maps=False, shrinkage=0.5)
    stored = (old / "measures/measures.json").read_text()
    (tmp_path / "s.csv").write_text(f"result,animal,group\n{results[0].folder},1,a\n{results[1].folder},2,a\nold,3,b")
    comparison = vascdask.compare(tmp_path / "s.csv", tmp_path / "out")
    distance = vascdask.measure(results[1], tmp_path / "again", shrinkage=0.5).summary["totals"]["mean_distance_um"]
    assert comparison.animals.mean_distance_um[1] == approx(distance)
    assert comparison.animals[["mean_distance_um", "mean_tortuosity"]].notna().all(axis=None)
    assert (old / "measures/measures.json").read_text() == stored
    assert any(note.startswith("contrast_to_noise") and "cannot be compared" in note for note in comparison.notes)
    assert any("depth_um" in note and str(old) in note for note in comparison.notes)
    assert "b is not tested against a: each needs 2 animals or more" in comparison.notes


@pytest.mark.parametrize("earlier", [{}, {"definitions": 2}])
def test_measures_of_an_earlier_definition_are_never_mixed_in(study, tmp_path, earlier):
    for name in ("sham6l", "sham7l"):
        shutil.copytree(study / name, tmp_path / name)
    record = json.loads((file := tmp_path / "sham6l/measures.json").read_text())
    file.write_text(json.dumps({name: value for name, value in record.items() if name != "definitions"} | earlier))
    (tmp_path / "s.csv").write_text("result,animal,group\nsham6l,1,a\nsham7l,2,a")
    comparison = vascdask.compare(tmp_path / "s.csv", tmp_path / "out")
    animals = comparison.animals.query("vessel_class == 'all'")
    assert list(animals.mean_tortuosity.isna()) == [not earlier, False]
    assert list(animals.surface_density_mm2_per_mm3.isna()) == [True, False]
    assert any("cannot be made" in note for note in comparison.notes) and comparison.tests.empty


@pytest.mark.parametrize(("options", "message"), [({"control": "Sham"}, "sham, stroke"), ({"test": "anova"}, "welch")])
def test_bad_options_are_named(study, tmp_path, options, message):
    with pytest.raises(vascdask.VascdaskError, match=message):
        vascdask.compare(study / "samples.csv", tmp_path, **options)


def test_names_that_two_groups_share_are_refused_until_their_meaning_is_given(study, tmp_path, capsys):
    rows = [f"{study}/{group}{n}l,{i},{group}" for group in COUNTS for i, n in enumerate(COUNTS[group][:3], 1)]
    (sheet := tmp_path / "s.csv").write_text("\n".join(["result,animal,group", *rows]))
    words = ["compare", str(sheet), "-o", str(tmp_path / "out")]
    assert main(words) != 0 and not (tmp_path / "out").exists()
    assert "sham and stroke both have an animal named 1" in capsys.readouterr().err
    sham, stroke = (COUNTS[group][:3] for group in COUNTS)
    expected = {
        "--paired": stats.ttest_rel(stroke, sham),
        "--no-paired": stats.ttest_ind(stroke, sham, equal_var=False),
    }
    for flag, test in expected.items():
        assert main([*words, flag]) == 0
        tests = pd.read_csv(tmp_path / "out/tests.csv").set_index(["measure", "vessel_class"]).p_value
        assert tests[DENSITY, "capillary"] == approx(test.pvalue, rel=1e-3)
    with pytest.raises(vascdask.VascdaskError, match="--paired needs"):
        vascdask.compare(study / "samples.csv", tmp_path / "other", paired=True)
