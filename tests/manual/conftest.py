import re
from pathlib import Path
from textwrap import dedent

import pytest

FENCED = re.compile(
    r"^(?P<marker> *<!-- not run -->\s*\n)?(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^(?P=indent)```$",
    re.MULTILINE | re.DOTALL,
)


@pytest.fixture(scope="session")
def code_blocks():
    """A Markdown page's fenced blocks, in order, as (language, text, is_run).

    A block is run if it is bash or Python and has no `<!-- not run -->` above it.
    """

    def split(page):
        return [
            (block["language"], dedent(block["text"]), block["language"] in ("bash", "python") and not block["marker"])
            for block in FENCED.finditer(Path(page).read_text(encoding="utf-8"))
        ]

    return split
