import ast
import re
import runpy
import shlex
from itertools import takewhile
from pathlib import Path

import pytest
from typer.main import get_command

from vascdask.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PROGRAM = get_command(app)
OPERATORS = set("();<>|&")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def calls_in(script):
    """The arguments of each `vascdask` command in a shell script, be it in a loop, a pipe or a cron line."""
    for line in script.replace("\\\n", " ").splitlines():
        if found := re.search(r"^[^#]*?(?<![\w.'\"-])(?<!-n )vascdask ", line):
            words = shlex.shlex(line[found.end() :], posix=True, punctuation_chars=True)
            words.whitespace_split = True
            if arguments := list(takewhile(lambda word: not set(word) <= OPERATORS, words)):
                yield arguments


def unknown_words(arguments):
    command = PROGRAM if arguments[0].startswith("-") else PROGRAM.commands.get(arguments[0])
    if command is None:
        return arguments[:1]
    known = {"--help", *(flag for parameter in command.params for flag in parameter.opts + parameter.secondary_opts)}
    return [word for word in arguments if re.match(r"--?[a-z]", word) and word.partition("=")[0] not in known]


@pytest.mark.parametrize("name", ["commands.md", "python.md"])
def test_a_generated_page_is_current(name):
    make = runpy.run_path(str(ROOT / "manual" / "reference.py"))["PAGES"][name]
    assert (ROOT / "docs" / name).read_text(encoding="utf-8") == make(), "run python manual/reference.py"


@pytest.mark.parametrize(
    ("script", "unknown"),
    [
        ("vascdask run a.tif -o b --no-orient --background -3 --chunk=64  # not --this", []),
        ("vascdask status archive --json | jq --raw-output .", []),
        ("kubectl -n vascdask create secret generic vascdask-store", []),
        ("vascdask trace a.tif", ["trace"]),
        (".venv/bin/vascdask export a b.csv --workers 2", ["--workers"]),
        ("for a in 1 2; do vascdask run $a.tif \\\n  --voxels 1 1 1; done", ["--voxels"]),
    ],
)
def test_a_wrong_command_or_option_is_noticed(script, unknown):
    assert [word for arguments in calls_in(script) for word in unknown_words(arguments)] == unknown


@each_page
def test_commands_and_options_exist(page, code_blocks):
    calls = [call for language, text, _ in code_blocks(page) if language == "bash" for call in calls_in(text)]
    assert {shlex.join(call): unknown for call in calls if (unknown := unknown_words(call))} == {}


@each_page
def test_python_blocks_parse(page, code_blocks):
    assert all(ast.parse(text).body for language, text, _ in code_blocks(page) if language == "python")


@each_page
def test_every_block_names_its_language_so_that_none_goes_unchecked(page, code_blocks):
    assert [text for language, text, _ in code_blocks(page) if not language] == []
