"""The style and the files of the figures that commands draw."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")  # Okabe and Ito's
STYLE: Any = {"text.parse_math": False, "pdf.fonttype": 42, "axes.spines.top": False, "axes.spines.right": False}


@contextmanager
def draw_figure(files: dict[str, bytes], name: str, inches: tuple[float, float]) -> Iterator["Figure"]:
    """Give a figure to draw on, and then put it in `files` as NAME.png and NAME.pdf."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(STYLE):
        yield (figure := Figure(inches, layout="constrained"))
        for extension in ("png", "pdf"):
            # With no date in it, the same figure is the same file.
            figure.savefig(buffer := BytesIO(), format=extension, dpi=150, metadata={"CreationDate": None})
            files[f"{name}.{extension}"] = buffer.getvalue()
