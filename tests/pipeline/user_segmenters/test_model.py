"""`run IMAGE --model FILE.onnx`, with networks that are made here."""

import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from distributed import Client, LocalCluster
from onnx import TensorProto, helper, numpy_helper
from scipy import ndimage

import vascdask
from tests.services import bucket  # noqa: F401
from vascdask import VascdaskError
from vascdask.cli import main
from vascdask.core.storage import StorePath
from vascdask.pipeline.device_check import workers_for_device
from vascdask.pipeline.user_segmenters import onnx_model
from vascdask.reporting.methods import write_paragraph

ANY = [1, 1, "z", "y", "x"]
RAW = {"halo": 1, "normalise": "none"}
LEVEL = 200.5  # no sum of whole numbers is a tie


@pytest.fixture
def network(tmp_path):
    """Save a network that compares the mean of 3 x 3 x 3 voxels with a level, in some form."""

    def save(level=LEVEL, classes=1, last="Sigmoid", shape=ANY, pad=1, first=None, keras=False, **saving):
        signs = np.array([1] if classes == 1 else [-1, 1, -2][:classes], np.float32)
        weights = np.ones((classes, 1, 3, 3, 3), np.float32) * signs.reshape(-1, 1, 1, 1, 1)
        steps = [("Transpose", [], {"perm": [0, 4, 1, 2, 3]})] * keras
        steps += [(first, [], {"axes": [2, 3, 4]})] * bool(first)
        steps += [
            ("Conv", ["weights", "biases"], {"pads": [pad] * 6}),
            (last, [], {"axis": 1} if last == "Softmax" else {}),
        ]
        steps += [("Transpose", [], {"perm": [0, 2, 3, 4, 1]})] * keras
        graph = helper.make_graph(
            [
                helper.make_node(kind, [f"v{k}", *more], [f"v{k + 1}"], **how)
                for k, (kind, more, how) in enumerate(steps)
            ],
            "network",
            [helper.make_tensor_value_info("v0", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(f"v{len(steps)}", TensorProto.FLOAT, None)],
            [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(-27 * level * signs, "biases")],
        )
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
        onnx.save(model, tmp_path / "network.onnx", **saving)
        return tmp_path / "network.onnx"

    return save


def smoothed(image):
    return ndimage.uniform_filter(image.astype(float), 3, mode="mirror")


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ({}, {"patch": (12, 30, 21), "chunk": 32}),
        ({"shape": [1, 1, 16, 32, 32]}, {}),
        ({"last": "Identity"}, {"threshold": 0}),
        ({"last": "Identity", "classes": 2}, {}),
        ({"last": "Identity", "classes": 3}, {"label": 1}),
        ({"last": "Softmax", "classes": 2, "keras": True, "shape": ["n", "z", "y", "x", 1]}, {"threshold": 0.5}),
        ({"pad": 0}, {}),
        ({"save_as_external_data": True, "location": "network.onnx.data", "size_threshold": 0}, {}),
    ],
)
def test_the_patches_give_the_mask_of_the_whole_image(image, network, trace, given_mask, form, options):
    result = trace(image, model=network(**form), **RAW, **options)
    assert np.array_equal(given_mask(result), smoothed(image) > LEVEL)
    assert result.segments.mean_radius_um.to_numpy() == pytest.approx([3, 3], abs=0.3)


@pytest.mark.parametrize(
    ("options", "ends"),
    [
        ({"normalise": "z-score"}, lambda image: (image.mean(), image.mean() + image.std())),
        ({"normalise": "min-max"}, lambda image: (image.min(), image.max())),
        ({"normalise": "min-max", "percentiles": (1, 99.9)}, lambda image: np.percentile(image, (1, 99.9))),
        ({"normalise": "min-max", "grey_range": (120, 250)}, lambda image: (120, 250)),
    ],
)
def test_grey_levels_are_scaled_by_the_whole_image(image, network, trace, given_mask, options, ends):
    image = np.tile(image[8:20, 10:30], 4) + np.arange(360, dtype=np.uint16) // 12  # two blocks, of unlike brightness
    (low, high), is_clipped = map(float, ends(image)), options["normalise"] == "min-max"
    level = 0.61 if is_clipped else 1.7
    scaled = smoothed(((image - low) / (high - low)).clip(*(0, 1) if is_clipped else (-99, 99)))
    found = given_mask(trace(image, model=network(level), halo=1, **options))
    assert found.any() and np.array_equal(
        found[abs(scaled - level) > 1e-5], (scaled > level)[abs(scaled - level) > 1e-5]
    )


def test_chunks_and_workers_change_nothing_even_if_no_halo_suffices(image, network, trace, given_mask, same_tables):
    options = {"model": network(2, first="MeanVarianceNormalization"), "patch": 32, **RAW}
    one, other = trace(image, **options), trace(image, chunk=32, workers=2, **options)
    assert given_mask(one).any() and np.array_equal(given_mask(one), given_mask(other))
    same_tables(one, other)


def test_the_model_and_the_output_may_be_in_an_object_store(image, network, given_mask, bucket):  # noqa: F811
    (model := StorePath.of(f"{bucket.url}/network.onnx")).write(network().read_bytes())
    result = vascdask.run(image, f"{bucket.url}/result", voxel_size=(1, 1, 1), model=str(model), **RAW)
    assert np.array_equal(given_mask(result), smoothed(image) > LEVEL)


def test_other_weights_do_not_reuse_the_work(image, network, tmp_path, given_mask):
    def run(level, **options):
        (tmp_path / "weights").unlink(missing_ok=True)
        model = network(level, save_as_external_data=True, location="weights", size_threshold=0)
        return vascdask.run(image, tmp_path / "result", voxel_size=(1, 1, 1), model=model, **RAW, **options)

    first = run(LEVEL).summary
    assert run(LEVEL).summary == first
    assert f"network 'network.onnx' (SHA-256 {first['settings']['model-sha256'][:12]})" in write_paragraph(first)
    with pytest.raises(VascdaskError, match="--overwrite replaces it"):
        run(170.5)
    assert np.array_equal(given_mask(run(170.5, overwrite=True)), smoothed(image) > 170.5)


@pytest.mark.parametrize(
    ("form", "options", "message"),
    [
        ({}, {"halo": None}, "--model needs --halo"),
        ({}, {"normalise": None}, "--model needs --normalise"),
        ({}, {"halo": (1, -1, 1)}, "--halo must be whole numbers"),
        ({}, {"halo": 8, "patch": 16}, "leaves nothing of a patch"),
        ({}, {"halo": 1000}, "lower --patch or --halo"),
        ({}, {"percentiles": (1, 99)}, "ends of --normalise min-max"),
        ({}, {"normalise": "min-max", "percentiles": (1, 101)}, "at most 100"),
        ({}, {"label": 1}, "no labels"),
        ({"shape": [1, 1, 16, 32, 32]}, {"patch": 32}, "only patches of 16 x 32 x 32"),
        ({"shape": [1, 1, "y", "x"]}, {}, "takes an array of 1 x 1 x any x any; it must take one 3-D patch"),
        ({"shape": [1, 2, 8, 8, 8]}, {}, "of one channel"),
        ({"last": "Identity"}, {}, r"not probabilities; give --threshold LEVEL \(0 for logits\)"),
        ({"last": "Identity", "classes": 2}, {"threshold": 0.5}, "leave out --threshold"),
        ({"last": "Log"}, {}, "NaN"),
        ({"classes": 3}, {}, "classes 0 to 2; choose the vessels with --label"),
        ({"pad": 0}, {"halo": 0}, "may leave out no more than --halo"),
        ({"last": "Unheard"}, {}, "ONNX Runtime cannot load"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(image, network, trace, form, options, message):
    with pytest.raises(VascdaskError, match=message) as refusal:
        trace(image, model=network(**form), **RAW | options)
    assert "\n" not in str(refusal.value)


def test_a_missing_runtime_or_a_wrong_file_is_named(image, trace, tmp_path, monkeypatch):
    (tmp_path / "unet.pt").write_bytes(b"PK\x03\x04 saved by PyTorch")
    with pytest.raises(VascdaskError, match=r"cannot read .*unet\.pt as an ONNX model"):
        trace(image, model=tmp_path / "unet.pt", **RAW)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(VascdaskError, match=r"pip install 'vascdask\[onnx\]'"):
        trace(image, model=tmp_path / "unet.pt", **RAW)


@pytest.mark.skipif("CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="CUDA is installed")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_never_falls_back_on_the_cpu(image, network, tmp_path, monkeypatch):
    def run():
        vascdask.run(image, tmp_path / "result", voxel_size=(1, 1, 1), model=network(), device="cuda", **RAW)

    with pytest.raises(VascdaskError, match=r"CUDA provider, which is not installed.*vascdask\[onnx-cuda\]"):
        run()
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(VascdaskError, match="needs an NVIDIA GPU"):
        run()
    assert not (tmp_path / "result").exists()


def test_on_a_cluster_the_network_goes_to_the_workers_that_have_a_gpu(image, network, trace, given_mask, monkeypatch):
    """The CPU's provider stands in for CUDA's."""
    monkeypatch.setitem(onnx_model.PROVIDERS, "cuda", onnx_model.PROVIDERS["cpu"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    options = {"model": network(), "device": "cuda", **RAW}
    local = {
        "processes": False,
        "protocol": "tcp://",
        "n_workers": 1,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**local) as cluster, Client(cluster) as client:
        with pytest.raises(VascdaskError, match="--resources GPU=1"):
            trace(image, **options)
        (worker,) = cluster.workers.values()
        client.sync(worker.set_resources, GPU=1)
        assert workers_for_device("cuda", True, None, None) is None
        assert np.array_equal(given_mask(trace(image, **options)), smoothed(image) > LEVEL)
    assert [workers_for_device("cuda", True, count, None) for count in (None, 3)] == [1, 3]


def test_the_command_line_a_settings_file_plan_and_ingest_take_a_model(image, network, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    np.save(stack := inbox / "mouse.npy", image)
    settings = tmp_path / "settings.toml"
    settings.write_text("voxel-size = [1, 1, 1]\nmodel = 'network.onnx'\nhalo = 1\nnormalise = 'none'")
    typed = f"--voxel-size 1 1 1 --model {network()} --halo 1 1 1 --normalise none"
    assert not main(["run", str(stack), "-o", str(tmp_path / "result"), *typed.split()])
    first = vascdask.open_result(tmp_path / "result").summary
    assert vascdask.run(stack, tmp_path / "result", settings_file=settings).summary == first
    assert vascdask.plan(stack, settings_file=settings).stage_seconds["predict"] > 0

    def ingest():
        options = {"settings_file": settings, "settle_seconds": 0, "reprocess": True, "workers": 1}
        return vascdask.ingest(inbox, tmp_path / "archive", **options).done

    assert (ingest(), ingest()) == (["mouse.npy"], [])
    network(170.5)
    assert ingest() == ["mouse.npy"]
