"""Segment with your own network, function or mask, and measure the vessels in the image. Needs the extra `onnx`."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from scipy import ndimage

import vascdask

# Stand-ins for your own stack, and for a network from `torch.onnx.export`. This one has a single layer, which takes a
# voxel for vessel where the mean of the 3 x 3 x 3 around it is over 1 standard deviation above the image's mean.
phantom = vascdask.synth("phantom", shape=(48, 96, 96))
layers = [
    helper.make_node("Conv", ["image", "weights", "bias"], ["logits"], pads=[1] * 6),
    helper.make_node("Sigmoid", ["logits"], ["probability"]),
]
weights = {"weights": np.full((1, 1, 3, 3, 3), 1 / 27, np.float32), "bias": np.array([-1], np.float32)}
ends = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 1, "z", "y", "x"])] for n in ("image", "probability")]
graph = helper.make_graph(layers, "tiny", *ends, [numpy_helper.from_array(v, name) for name, v in weights.items()])
onnx.save(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), "tiny.onnx")


def same_in_python(patch):
    return ndimage.uniform_filter(patch, 3) > 1


ways = {
    "model": {"model": "tiny.onnx", "halo": 1, "normalise": "z-score"},
    "function": {"segmenter": same_in_python, "halo": 1, "normalise": "z-score"},
    "mask": {"mask": phantom.mask},
}
results = {way: vascdask.run(phantom.image, way, voxel_size=phantom.voxel_size, **ways[way]) for way in ways}

for way, result in results.items():
    print(f"{way}: {len(result.segments)} segments, of median radius {result.points.radius_um.median():.2f} µm")
