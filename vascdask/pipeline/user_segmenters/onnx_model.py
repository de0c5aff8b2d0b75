"""`--model`: the user's network, run by ONNX Runtime."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from vascdask.core.failures import explain_failure
from vascdask.core.storage import Location, StorePath
from vascdask.engine.runner import StageRunner
from vascdask.errors import VascdaskError
from vascdask.pipeline.job import Job
from vascdask.pipeline.user_segmenters.patches import Patching, format_shape, predict_volume
from vascdask.settings import Settings
from vascdask.volumes import Source
from vascdask.volumes.arrays import StoredArray

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
EXTRAS = {"cpu": "onnx", "cuda": "onnx-cuda"}
FATAL = 4  # the level of ONNX Runtime's log; its errors also come as exceptions


@dataclass(frozen=True)
class OnnxModel:
    """`content` is the model with all its weights, as it was when the run began."""

    files: tuple[StorePath, ...]
    content: bytes = field(repr=False)
    channel_axis: int  # of its input: 1 as PyTorch has it, or 4 as Keras does
    dtype: np.dtype
    patching: Patching

    @classmethod
    def open(cls, location: Location | StorePath, image: Source, settings: Settings) -> "OnnxModel":
        onnx, file = _import("onnx", settings.device), StorePath.of(location)
        _import("onnxruntime", settings.device)
        with explain_failure(f"cannot read {file} as an ONNX model"):
            model = onnx.load_model_from_string(file.read())
            files = (file, *_embed_weights(model, file))
            content = model.SerializeToString()
        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = [value.type.tensor_type for value in model.graph.input if value.name not in weights]
        if len(inputs) != 1:
            raise VascdaskError(
                f"{file} takes {len(inputs)} inputs; it must be an ONNX model that takes only the image"
            )
        sizes = [dimension.dim_value if dimension.dim_value > 0 else None for dimension in inputs[0].shape.dim]
        axis = _find_channel_axis(file, sizes)
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(inputs[0].elem_type))
        if dtype.kind != "f" and (settings.normalise != "none" or not np.can_cast(image.array.dtype, dtype)):
            raise VascdaskError(f"{file} takes {dtype} values, so it needs an image of those and --normalise none")
        fixed = tuple(size for other, size in enumerate(sizes) if other not in (0, axis))
        return cls(files, content, axis, dtype, Patching.of(settings, image.array.shape, fixed))

    @property
    def options(self) -> dict[str, Any]:
        digest = self.identity()["sha256"]
        return {"model": str(self.files[0]), "model_sha256": digest, "patch": self.patching.shape}

    def identity(self) -> dict[str, Any]:
        return {"sha256": hashlib.sha256(self.content).hexdigest()}

    def for_part(self, part: Source) -> "OnnxModel":
        return self

    def store_mask(self, job: Job, runner: StageRunner, folder: StorePath) -> StoredArray:
        """The workers read a copy among the work, as they may not see the user's file."""
        copy, name = folder / f"{self.identity()['sha256']}.onnx", str(self.files[0])
        copy.write(self.content)
        predict = partial(_predict, copy, name, job.settings.device, self.channel_axis, self.dtype)
        mask = predict_volume(job, runner, folder, predict, name, self.patching)
        copy.delete_file()
        return mask


def check_provider(device: str) -> None:
    """Refuse a device on which this process cannot run even a network that does nothing."""
    helper = (onnx := _import("onnx", device)).helper
    values = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "check", *values)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    _start_session(model.SerializeToString(), f"ONNX Runtime cannot use --device {device}", device)


def _import(module: str, device: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise VascdaskError(
            f"--model needs {module}; install it with: pip install 'vascdask[{EXTRAS[device]}]'"
        ) from None


def _embed_weights(model: Any, file: StorePath) -> list[StorePath]:
    """PyTorch saves the weights in a second file, such as model.onnx.data. Returns any such files."""
    from onnx.external_data_helper import ExternalDataInfo, uses_external_data

    contents = dict[StorePath, bytes]()
    for tensor in filter(uses_external_data, model.graph.initializer):
        part = ExternalDataInfo(tensor)
        if not (place := file.parent.locate(part.location)).is_within(file.parent):
            raise ValueError(f"its weights must be in its own folder, not in {part.location}")
        if place not in contents:
            contents[place] = place.read()
        start = part.offset or 0
        tensor.raw_data = contents[place][start : start + part.length if part.length else None]
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return list(contents)


def _find_channel_axis(file: StorePath, sizes: list[int | None]) -> int:
    if len(sizes) == 5 and sizes[0] in (1, None):
        for axis, size in ((1, 1), (4, 1), (1, None)):
            if sizes[axis] == size:
                return axis
    raise VascdaskError(
        f"{file} takes an array of {format_shape(tuple(size or 'any' for size in sizes)) or 'no stated shape'}; "
        "it must take one 3-D patch of one channel, as 1 x 1 x Z x Y x X or 1 x Z x Y x X x 1"
    )


def _start_session(content: bytes, failure: str, device: str) -> Any:
    """ONNX Runtime turns to the CPU whenever CUDA fails it, and each way in which it does so is closed here."""
    runtime, provider = _import("onnxruntime", device), PROVIDERS[device]
    if provider not in runtime.get_available_providers():
        raise VascdaskError(
            f"--device {device} needs ONNX Runtime's CUDA provider, which is not installed: "
            f"pip uninstall onnxruntime, and then pip install 'vascdask[{EXTRAS[device]}]'"
        )
    runtime.set_default_logger_severity(FATAL)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # each core has a task of its own
    options.enable_cpu_mem_arena = False  # which would keep the network's memory from the later stages
    options.log_severity_level = FATAL
    with explain_failure(failure):
        if device == "cuda":
            runtime.preload_dlls()  # finds the CUDA libraries that pip installed
        session = runtime.InferenceSession(content, options, [provider], enable_fallback=False)
    if provider not in session.get_providers():
        raise VascdaskError(f"--device {device} needs an NVIDIA GPU, CUDA and cuDNN, and ONNX Runtime cannot use them")
    return session


@lru_cache(1)
def _load_session(copy: StorePath, name: str, device: str) -> Any:
    """The copy is named after its content, so another model is never taken for it."""
    return _start_session(copy.read(), f"ONNX Runtime cannot load {name}", device)


def _predict(copy: StorePath, name: str, device: str, axis: int, dtype: np.dtype, patch: np.ndarray) -> np.ndarray:
    """The model's first output, with any classes first."""
    session, batch = _load_session(copy, name, device), np.expand_dims(patch.astype(dtype, copy=False), (0, axis))
    with explain_failure(f"{name} fails on a --patch of {format_shape(patch.shape)} voxels"):
        (output,) = session.run([session.get_outputs()[0].name], {session.get_inputs()[0].name: batch})
    return np.moveaxis(output, axis, 1)[0] if np.ndim(output) == 5 else output
