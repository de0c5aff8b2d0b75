"""`segmenter=function`: the user's own Python code, and how to tell that it has changed."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType
from typing import Any

import cloudpickle
import numpy as np

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.engine.cluster import in_this_thread, on_scheduler
from vascdask.engine.runner import StageRunner
from vascdask.engine.window import run_tasks
from vascdask.pipeline.job import Job
from vascdask.pipeline.user_segmenters.normalisation import scaling_of, summarise
from vascdask.pipeline.user_segmenters.patches import Patching, Predict, predict_volume
from vascdask.settings import Settings
from vascdask.volumes import Source
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.sampling import sample_slabs

ANSWER_DIGITS = 4  # of its answer on a sample; rounding errors that differ between machines are far smaller


@dataclass
class _Portable:
    """A function that a worker unpickles at its first call. On arrival, a failure would end the worker."""

    function: Predict | bytes

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _Portable, (self.function if isinstance(self.function, bytes) else cloudpickle.dumps(self.function),)

    def __call__(self, patch: np.ndarray) -> np.ndarray:
        if not isinstance(function := self.function, bytes):
            return function(patch)
        with explain_failure("a worker cannot load the segmenter function; put it in a module that the workers import"):
            self.function = cloudpickle.loads(function)
        return self(patch)


@dataclass(frozen=True)
class UserFunction:
    """A function may read weights that nothing here can see, so it is known by its code and by what it answers."""

    function: Predict
    name: str
    patching: Patching
    code: str  # a digest
    answer: list[float]

    @classmethod
    def open(cls, function: Predict, image: Source, settings: Settings, scheduler: Any) -> "UserFunction":
        """Call it once, on a sample of the image, and on a worker if there is a `scheduler`."""
        inner = function.func if isinstance(function, partial) else function
        name, patching = getattr(inner, "__name__", type(inner).__name__), Patching.of(settings, image.array.shape)
        sent, patch = _Portable(function), _sample_patch(image, patching, settings)
        with on_scheduler(scheduler or in_this_thread()) as workers:
            (answer,) = run_tasks(workers, "predict", _answer, [(sent, f"the function {name}", patching, patch)])
        code = "\n".join(_describe(function, getattr(inner, "__module__", ""), {}))
        return cls(sent, name, patching, hashlib.sha256(code.encode()).hexdigest(), answer)

    @property
    def files(self) -> tuple[StorePath, ...]:
        return ()

    @property
    def options(self) -> dict[str, Any]:
        return {"function": self.name, "patch": self.patching.shape}

    def identity(self) -> dict[str, Any]:
        return {"code": self.code, "answer": self.answer}

    def for_part(self, part: Source) -> "UserFunction":
        return self

    def store_mask(self, job: Job, runner: StageRunner, folder: StorePath) -> StoredArray:
        return predict_volume(job, runner, folder, self.function, f"the function {self.name}", self.patching)


def _sample_patch(image: Source, patching: Patching, settings: Settings) -> np.ndarray:
    """Planes from several places in the image, mirrored to fill a patch."""
    planes = np.concatenate(sample_slabs(image.array))[tuple(map(slice, patching.shape))]
    patch = np.pad(planes, [(0, lack) for lack in np.subtract(patching.shape, planes.shape)], "reflect")
    scaling = scaling_of([summarise(patch, patch)], settings)
    return scaling.apply(patch) if scaling else patch


def _answer(function: Predict, name: str, patching: Patching, patch: np.ndarray) -> list[float]:
    """The spread of each class's values, and the mean of their sizes."""
    output = np.nan_to_num(patching.middle_of(function(patch), name).astype(float))
    figures = [*output.std((1, 2, 3)), *np.abs(output).mean((1, 2, 3))]
    return [float(f"{figure:.{ANSWER_DIGITS}g}") for figure in figures]


def _describe(value: Any, module: str, seen: dict[int, Any]) -> Iterator[str]:
    """The code of a function, the plain values that it uses, and the same of what it uses from its own `module`.

    A pickle would not do. It holds only the name of a function that can be imported, and memory addresses of tensors.
    """
    if value is None or isinstance(value, Number | str | bytes | PurePath | np.generic):
        yield repr(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"{value.shape} {value.dtype} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, set | frozenset):
        yield from sorted("\n".join(_describe(item, module, dict(seen))) for item in value)
    elif id(value) not in seen:
        seen[id(value)] = value  # which keeps its id from being given to another
        yield getattr(value, "__qualname__", type(value).__qualname__)
        for part in _parts_of(value, module):
            yield from _describe(part, module, seen)


def _parts_of(value: Any, module: str) -> list[Any]:
    match value:
        case tuple() | list():
            return [*value]
        case dict():
            return [*value.items()]
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case FunctionType() if value.__module__ == module:
            used = [value.__globals__[name] for name in _names_in(value.__code__) if name in value.__globals__]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
        case type() if value.__module__ == module:
            return [{name: member for name, member in vars(value).items() if callable(member) or name[0] != "_"}]
    own = [type(value), getattr(value, "__dict__", None)] if type(value).__module__ == module else []
    return [*own, getattr(value, "__wrapped__", None)]


def _names_in(code: CodeType) -> list[str]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names_in(constant))
    return [*code.co_names, *inner]
