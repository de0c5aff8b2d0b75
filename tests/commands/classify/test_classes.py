from dataclasses import replace

import numpy as np
import pytest
import tifffile

import vascdask
from vascdask import VascdaskError
from vascdask.cli import main
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_beds import bare_bed, class_f1, type_bed
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.methods.classification.evidence import gather_evidence

# An artery and a vein run down along y from the first face. Two chains of capillaries lead from one to the other.
ARTERY = [(7, (10, 0, 10), (10, 50, 10)), (5, (10, 100, 10), (10, 50, 10))]
VEIN = [(8, (10, 0, 160), (10, 50, 160)), (6, (10, 50, 160), (10, 100, 160))]
CHAINS = [(2, (10, y, x), (10, y, x + 50)) for y in (50, 100) for x in (10, 60, 110)]
RUNGS = [(2, (10, 50, 60), (10, 100, 60)), (2, (10, 50, 110), (10, 100, 110))]
BED = ARTERY + VEIN + CHAINS + RUNGS
CLASSES = ["artery"] * 2 + ["vein"] * 2 + ["capillary"] * 8
SEEDS, SHAPE = ("10,80,12,artery", "10,20,160,vein"), (20, 112, 172)


@pytest.fixture
def seeds(tmp_path):
    def write(*rows):
        (tmp_path / "seeds.csv").write_text("\n".join(["z_um,y_um,x_um,kind", *rows]))
        return tmp_path / "seeds.csv"

    return write


def test_one_seed_names_a_tree_and_ids_are_kept(seeds, tmp_path):
    graph = graph_from_paths(BED)
    graph.segments["segment_id"], graph.points["segment_id"] = (
        70 - graph.segments.segment_id,
        70 - graph.points.segment_id,
    )
    graph.write(tmp_path / "in")
    assert main(["classify", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--seeds", str(seeds(*SEEDS))]) == 0
    found = vascdask.load_graph(tmp_path / "out")
    assert found.segments.vessel_class.tolist() == CLASSES
    assert found.segments.segment_id.equals(graph.segments.segment_id)
    assert found.nodes.equals(graph.nodes) and found.points.equals(graph.points)


def test_capillaries_are_counted_from_both_sides_and_blood_runs_from_artery_to_vein(seeds):
    segments = vascdask.classify(graph_from_paths(BED), seeds=seeds(*SEEDS)).segments
    np.testing.assert_array_equal(segments.order_from_artery, [0, 0, np.nan, np.nan, 1, 2, 3, 1, 2, 3, 2, 3])
    np.testing.assert_array_equal(segments.order_from_vein, [np.nan, np.nan, 0, 0, 3, 2, 1, 3, 2, 1, 3, 2])
    assert segments.flow[:10].tolist() == [1, -1, -1, -1, 1, 1, 1, 1, 1, 1]
    assert segments.relative_flow[[0, 2]].tolist() == pytest.approx([1, 1])


def test_the_kind_of_a_vessel_with_no_seed_is_not_guessed(seeds):
    unnamed = vascdask.classify(graph_from_paths(BED)).segments
    assert unnamed.vessel_class.tolist() == ["large"] * 4 + CLASSES[4:]
    assert not unnamed.flow.any()
    half = vascdask.classify(graph_from_paths(BED), seeds=seeds(SEEDS[0])).segments
    assert half.vessel_class.tolist() == ["artery"] * 2 + ["large"] * 2 + CLASSES[4:]


def test_a_trunk_is_followed_through_a_narrowing_but_not_into_a_wide_dead_end(seeds):
    radii = (7, 6, 2.6, 6, 5)
    trunk = [(radius, (40, 40 * i, 0), (40, 40 * i + 40, 0)) for i, radius in enumerate(radii)]
    graph = graph_from_paths([*trunk, (2.6, (40, 40, 0), (40, 40, 40)), *CHAINS, *RUNGS])
    found = vascdask.classify(graph, seeds=seeds("40,10,0,Arteriole")).segments.vessel_class
    assert found[:6].tolist() == ["artery"] * 5 + ["capillary"]


def test_an_artery_and_a_vein_that_cross_keep_their_own_arms(seeds):
    arms = [(9, (40, 0, 0), (40, y, x)) for y, x in ((0, -80), (0, 80), (-80, 0), (80, 0))]
    found = vascdask.classify(graph_from_paths(arms + CHAINS), seeds=seeds("40,0,-50,artery", "40,50,0,vein"))
    assert found.segments.vessel_class[:4].tolist() == ["artery", "artery", "vein", "vein"]


def test_an_angiogram_has_no_capillaries_unless_the_scale_is_given():
    graph = graph_from_paths([(100 * radius, *np.multiply(path, 100)) for radius, *path in BED])
    assert set(vascdask.classify(graph).segments.vessel_class) == {"large"}
    assert vascdask.classify(graph, capillary_radius=200).segments.vessel_class.tolist()[3:] == ["large", *CLASSES[4:]]


def test_a_generated_bed_is_classified_as_it_was_made(seeds):
    bare, scores = bare_bed(120, seed=9), []
    for draw in range(6):
        truth = type_bed(bare, draw)
        widest = truth.points[truth.points.segment_id == truth.segments.query("tree == 0").mean_radius_um.idxmax()]
        place = ",".join(map(str, widest[["z_um", "y_um", "x_um"]].iloc[len(widest) // 2]))
        unnamed = replace(truth, segments=truth.segments.drop(columns="vessel_class"))
        found = vascdask.classify(unnamed, seeds=seeds(f"{place},artery")).segments.vessel_class
        scores.append(class_f1(truth, found.to_numpy(), ["artery"]))
    assert np.mean(scores) > 0.8


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ((SEEDS[0], "10,20,80,vein"), "row 3: there is no vessel"),
        ((SEEDS[0], "10,90,10,vein"), "rows 2 and 3"),
        (("10,90,10,capilary",), "row 2, kind 'capilary'"),
        ((), "no seeds"),
    ],
)
def test_a_wrong_seed_is_named(seeds, rows, words):
    with pytest.raises(VascdaskError, match=words):
        vascdask.classify(graph_from_paths(BED), seeds=seeds(*rows))


def test_a_graph_needs_radii_and_may_be_empty():
    assert "vessel_class" in vascdask.classify(graph_from_paths([])).segments
    with pytest.raises(VascdaskError, match="radii"):
        vascdask.classify(graph_from_paths([(0, *vessel[1:]) for vessel in BED]))


@pytest.fixture(scope="module")
def stain():
    """Smooth muscle: a bright wall around the artery, and a faint one around the vein."""

    def wall(vessels):
        outer, inner = ([(radius + more, *path) for radius, *path in vessels] for more in (1.5, -1))
        return render(graph_from_paths(outer), SHAPE, (1, 1, 1)) - render(graph_from_paths(inner), SHAPE, (1, 1, 1))

    return np.random.default_rng(0).normal(100, 10, SHAPE) + 300 * wall(ARTERY) + 40 * wall(VEIN)


def test_a_stain_names_both_kinds_and_a_seed_overrules_it(stain, seeds):
    graph, options = graph_from_paths(BED), {"artery_stain": stain, "stain_voxel_size": (1, 1, 1)}
    assert vascdask.classify(graph, **options).segments.vessel_class.tolist() == CLASSES
    overruled = vascdask.classify(graph, seeds=seeds("10,20,160,artery"), **options)
    assert overruled.segments.vessel_class.tolist() == ["artery"] * 4 + CLASSES[4:]
    with pytest.raises(VascdaskError, match="shows no arteries"):
        vascdask.classify(graph, **options | {"artery_stain": np.random.default_rng(0).normal(100, 10, SHAPE)})


def test_a_run_classifies_by_a_channel_of_its_image_as_classify_does(stain, tubes, tmp_path):
    channels = np.stack([tubes(SHAPE, *BED), stain], axis=1).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", channels, imagej=True)
    (tmp_path / "s.toml").write_text(
        "segmented = true\nchannel = 0\nvoxel-size = [1, 1, 1]\n[classify]\nstain-channel = 1"
    )
    result = vascdask.run(tmp_path / "a.tif", tmp_path / "run", settings_file=tmp_path / "s.toml")
    by_class = result.segments.groupby("vessel_class").mean_radius_um.max()
    assert by_class.to_dict() == pytest.approx({"artery": 7, "capillary": 2, "vein": 8}, abs=1)
    again = vascdask.classify(result, tmp_path / "again", settings_file=tmp_path / "s.toml")
    assert again.segments.equals(result.segments)
    assert "grown from an arterial stain" in (tmp_path / "again/report.html").read_text()
    edited = vascdask.edit(again, shortest_spur=1).segments
    assert "vessel_class" in edited and "order_from_vein" not in edited and not edited.flow.any()


def test_each_segment_knows_how_wide_the_capillaries_around_it_are():
    nodes = np.arange(201)[:, None] * [20.0, 0, 0]
    ends, radius = np.arange(200)[:, None] + [0, 1], np.where(np.arange(200) < 140, 2.0, 3.0)
    radius[[20, 180]] = 9  # a larger vessel says nothing of its neighbours
    evidence = gather_evidence(ends, nodes, np.zeros((200, 2, 3), np.int8), radius, np.full(200, 20.0))
    assert np.exp(evidence.nearby_width[[19, 20, 179, 180]]) == pytest.approx([1, 1, 1.5, 1.5])
