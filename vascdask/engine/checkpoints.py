"""The files by which finished tasks are recognised, and the token that keeps a superseded run from writing them."""

import json
import socket
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np

from vascdask.core.lease import Busy
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class FencingToken:
    """Says which run may write to a folder. On a shared cluster, a killed run's tasks can outlive it."""

    place: StorePath
    token: bytes

    def check(self) -> None:
        try:
            if self.place.read() != self.token:
                raise Busy(f"another run has taken over {self.place.parent.parent}")
        except FileNotFoundError:
            raise VascdaskError(
                f"a worker on {socket.gethostname()} cannot see {self.place.parent.parent}; "
                "the output must be on a disk that all workers share, or in an object store"
            ) from None


def as_json(value: Any) -> Any:
    """The value as it would be read back."""
    return json.loads(json.dumps(value))


def save(place: StorePath, arrays: Arrays) -> None:
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    place.write(buffer.getvalue())


def load(place: StorePath) -> Arrays:
    return dict(np.load(BytesIO(place.read())))
