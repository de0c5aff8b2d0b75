"""`run(image, segmenter=function, halo=...)`."""

import pickle
import runpy
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

import vascdask
from vascdask import VascdaskError
from vascdask.engine.cluster import in_this_thread
from vascdask.pipeline.user_segmenters.function import UserFunction
from vascdask.reporting.methods import write_paragraph
from vascdask.settings import Settings
from vascdask.volumes import open_source


def test_a_function_runs_on_workers_with_its_halo(image, trace, given_mask):
    def bright(patch):
        return ndimage.minimum_filter(patch, (1, 3, 5), mode="mirror") > 150

    result = trace(image, segmenter=bright, halo=(0, 1, 2), patch=20, workers=2, chunk=48)
    assert np.array_equal(given_mask(result), bright(image))
    assert len(result.segments) == 2
    assert "by the Python function 'bright', in overlapping patches of 20 × 20 × 20" in write_paragraph(result.summary)


def test_an_interrupted_run_resumes_unless_a_file_of_weights_has_changed(image, tmp_path, given_mask):
    image, calls, level = np.tile(image[8:20, 10:30], 6), tmp_path / "calls", tmp_path / "level"

    def bright(patch):
        calls.write_text(calls.read_text() + "x")
        if calls.read_text() == "!xxxx":
            raise OSError("the power has failed")
        return patch > float(level.read_text())

    def run(start, **options):
        calls.write_text(start)
        options |= {"segmenter": bright, "halo": 0, "patch": (12, 20, 256), "voxel_size": (1, 1, 1)}
        return given_mask(vascdask.run(image, tmp_path / "result", scheduler=in_this_thread(), **options))

    level.write_text("200")
    with pytest.raises(OSError, match="power"):
        run("!")  # after the sample, and two of the three patches
    assert np.array_equal(run(""), image > 200)
    assert calls.read_text() == "xx"
    level.write_text("180")
    assert np.array_equal(run("", overwrite=True), image > 180)
    assert calls.read_text() == "xxxx"


def test_a_function_that_a_worker_cannot_load_is_named_and_ends_no_worker(image):
    class NeedsAModule:
        def __reduce__(self):
            return __import__, ("a_module_that_only_the_caller_has",)

        def __call__(self, patch):
            return patch > 200

    settings = Settings(segmenter="function", halo=0)
    sent = pickle.loads(pickle.dumps(UserFunction.open(NeedsAModule(), open_source(image, (1, 1, 1)), settings, None)))
    with pytest.raises(VascdaskError, match=r"cannot load the segmenter function.*a_module_that_only_the_caller_has"):
        sent.function(image)


SOURCE = """
import functools, numpy as np
LIMIT = 9000
class Network:
    def __init__(self):
        self.weights, self.other = np.array([9001]), object()
    def __call__(self, patch):
        return patch > self.weights + 9002
def helper(patch, level=9003):
    return patch > level if "a" in {"a", "b", "c"} else 9004
def make(level):
    return lambda patch, extra: helper(patch) | network(patch) | (patch > LIMIT + level + extra)
network = Network()
function = functools.partial(make(9005), extra=9006)
"""
IDENTIFY = """
import sys
from tests.pipeline.user_segmenters.test_function import identify
print(identify(sys.argv[1]))
"""


def identify(file):
    function, image = runpy.run_path(str(file))["function"], open_source(np.ones((4, 4, 4)), (1, 1, 1))
    return str(UserFunction.open(function, image, Settings(segmenter="function", halo=0), None).identity())


def test_a_change_that_the_sample_does_not_show_is_seen_in_the_code(tmp_path):
    found = []
    for number in range(8999, 9007):  # the first changes nothing
        (file := tmp_path / f"own{number}.py").write_text(SOURCE.replace(str(number), "7777"))
        found.append(identify(file))
    assert len(set(found)) == len(found)
    command = [sys.executable, "-c", IDENTIFY, tmp_path / "own8999.py"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == found[0]


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda patch: patch > 200, {}, "a segmenter function needs --halo"),
        (lambda patch: None, {"halo": 0}, "gave None for a patch"),
        (lambda patch: patch[0] > 200, {"halo": 0}, "gave 96 x 96 bool values for a patch of 64 x 96 x 96"),
        (lambda patch: patch, {"halo": 0}, "not probabilities"),
        (lambda patch: patch > 200, {"halo": 0, "device": "cuda"}, "--device does not apply"),
    ],
)
def test_a_function_that_gives_no_mask_is_refused(image, trace, function, options, message):
    with pytest.raises(VascdaskError, match=message):
        trace(image, segmenter=function, **options)
