import inspect
from dataclasses import asdict
from importlib import import_module

import pytest

import vascdask
from vascdask.cli import COMMANDS, main
from vascdask.settings import Settings


def defaults_of(function):
    return {name: option.default for name, option in inspect.signature(function).parameters.items()}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_shows_the_defaults_that_python_uses(name, capsys):
    shown = defaults_of(getattr(import_module(f"vascdask.cli.{name}"), name))
    used = (asdict(Settings()) if name in ("run", "plan") else {}) | defaults_of(getattr(vascdask, name))
    for option in shown.keys() & used.keys():
        assert None in (shown[option], used[option]) or shown[option] == used[option], option
    assert main([name, "--help"]) == 0
    assert f" {name} [OPTIONS]" in capsys.readouterr().out
