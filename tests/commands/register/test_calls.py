"""A change is called only where it exceeds the vessel's own measurement error."""

import numpy as np
import pytest
import tifffile
import xarray

import vascdask
from vascdask.evaluation.distortion import random_network, subgraph
from vascdask.evaluation.rendering import render
from vascdask.graph.tables import POINT, Graph

RESIZED = ["wider", "narrower"]


@pytest.fixture(scope="module")
def network():
    return random_network(400, np.random.default_rng(0))


def with_radii(graph, factors):
    """`factors` has a value for each segment."""
    points = graph.points[POINT].to_numpy(copy=True)
    points[:, 3] *= np.repeat(factors, np.diff(graph.offsets))
    return Graph.from_arrays(graph.segments[["source", "target"]], points, graph.offsets, graph.segments.segment_id)


def test_two_scans_that_differ_only_in_their_noise_show_no_change(phantom, trace):
    photons = 3 + 25 * render(phantom.truth, phantom.image.shape, phantom.voxel_size)
    scans = [np.random.default_rng(seed).poisson(photons).astype(np.uint16) for seed in (0, 1)]
    results = [trace(scan, phantom.voxel_size) for scan in scans]
    found = vascdask.register(*results, fixed_image=scans[0], moving_image=scans[1])
    assert len(found.segment_matches) > 50
    assert set(found.changes.change) <= {"untraced", "uncertain"}


@pytest.mark.parametrize("seed", range(3))
def test_errors_with_heavy_tails_are_not_changes(network, seed):
    errors = 0.07 * np.random.default_rng(seed).standard_t(3.5, len(network.segments))
    assert (np.abs(errors) > 0.2).sum() > 15
    assert vascdask.register(network, with_radii(network, np.exp(errors))).changes.change.isin(RESIZED).sum() <= 1


def test_a_change_that_is_noise_in_a_short_vessel_is_called_in_a_long_one(network):
    length = network.segments.length_um.to_numpy()
    growth = np.random.default_rng(0).normal(0, np.minimum(2 * (10 / length) ** 2, 0.3))
    short, long = np.argsort(length)[[20, -20]]
    growth[[short, long]] = np.log(1.4)
    changes = vascdask.register(network, with_radii(network, np.exp(growth))).changes.set_index("fixed_id")
    assert short not in changes.index and changes.change[long] == "wider"
    assert changes.q_value[long] < 0.05 and changes.radius_error_um[long] < 0.1 * changes.fixed_radius_um[long]


@pytest.mark.parametrize("narrowed", [0, 50])
def test_a_true_dilation_of_a_fifth_of_the_vessels_is_found(network, narrowed):
    count = len(network.segments)
    factors = np.random.default_rng(0).lognormal(0, 0.02, count)
    factors[: count // 5] *= 1.3
    factors[count - narrowed :] /= 1.3
    changes = vascdask.register(network, with_radii(network, factors)).changes
    for change, truth in (("wider", factors > 1.15), ("narrower", factors < 0.87)):
        called = changes.fixed_id[changes.change == change]
        assert truth[called].all() and len(called) >= 0.8 * truth.sum()


@pytest.mark.parametrize(
    ("dye", "tissue", "is_lost"),
    [(0, 1, True), (0.05, 0.05, False), (0, 0, False), (0.15, 1, False)],
    ids=["gone", "dimmer", "in shadow", "less dye"],
)
def test_vessels_are_lost_only_where_they_would_have_been_seen(phantom, dye, tissue, is_lost):
    graph, shape, rng = phantom.truth, phantom.image.shape, np.random.default_rng(0)
    vessels, is_right = 600 * render(graph, shape, phantom.voxel_size), np.arange(shape[2]) >= 72
    after = vessels * np.where(is_right, dye, 1) + 40 * np.where(is_right, tissue, 1)
    images = [
        as_volume(100 + rng.poisson(photons) + rng.normal(0, 1, shape), phantom) for photons in (vessels + 40, after)
    ]
    traced = subgraph(graph, graph.points.groupby("segment_id").x_um.min() < 72 * phantom.voxel_size[2])
    changes = vascdask.register(graph, traced, fixed_image=images[0], moving_image=images[1]).changes
    lost = (changes.change == "lost").sum()
    assert len(changes) > 12 and (lost > len(changes) / 2 if is_lost else lost == 0)


def as_volume(image, phantom):
    sizes = zip("zyx", image.shape, phantom.voxel_size, strict=True)
    return xarray.DataArray(image, {axis: step * np.arange(count) for axis, count, step in sizes})


def test_nothing_is_called_where_either_graph_is_excluded(phantom, trace, tmp_path):
    graph, shape = phantom.truth, phantom.image.shape
    is_right = graph.points.groupby("segment_id").x_um.min().to_numpy() > 100
    is_odd = np.arange(len(is_right)) % 2 == 1
    changed = subgraph(with_radii(graph, np.where(is_right, 1.6, 1)), ~(is_right & is_odd))
    results = [trace(render(each, shape, phantom.voxel_size) > 0.5, phantom.voxel_size) for each in (graph, changed)]

    def called_on_the_right(**options):
        return set(vascdask.register(*results, **options).changes.query("x_um > 100").change)

    assert called_on_the_right() == {"wider", "uncertain"}
    tear = np.broadcast_to(np.arange(shape[2]) >= 70, shape).astype(np.uint8)
    assert called_on_the_right(exclude=tear) == called_on_the_right(moving_exclude=tear) == set()
    tifffile.imwrite(file := tmp_path / "tear.tif", tear)
    vascdask.measure(results[1], exclude=file, maps=False)
    assert called_on_the_right() == set()
    file.unlink()
    with pytest.raises(vascdask.VascdaskError, match="give it as --moving-exclude"):
        called_on_the_right()


@pytest.mark.parametrize("rate", [0, 5, float("nan")])
def test_a_rate_that_is_no_share_is_refused(network, rate):
    with pytest.raises(vascdask.VascdaskError, match="between 0 and 1"):
        vascdask.register(network, network, false_discovery_rate=rate)
