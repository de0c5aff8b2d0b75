"""Write docs/commands.md and docs/python.md from the code: `python manual/reference.py`."""

import inspect
import re
from functools import cached_property
from pathlib import Path
from textwrap import dedent, wrap

from typer.main import get_command

import vascdask
from vascdask.cli import app

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Written by manual/reference.py from the code. Change the code, and run that script. -->"
COMMANDS_OPENING = """\
These are the commands of `vascdask`, with the same text as `vascdask COMMAND --help`. Where no default is shown, the
option is unused or found from the data, unless its meaning says otherwise.
The [guide](guide/first-stack.md) shows the commands in use."""
PYTHON_OPENING = """\
These are the names that `import vascdask` gives. Each [command](commands.md) is a function of the same name.
Positions are in z, y, x order, and lengths are in micrometres unless another unit is named."""


def commands_page():
    commands = get_command(app).commands
    rows = [(f"[`{name}`](#{name})", command.help.split("\n")[0]) for name, command in commands.items()]
    blocks = ["# Commands", NOTICE, COMMANDS_OPENING, table(("command", "what it does"), rows)]
    for name, command in commands.items():
        required = [spell(parameter, parameter.opts[-1:]) for parameter in command.params if parameter.required]
        usage = " ".join(["vascdask", name, *required, *["[OPTIONS]"] * (len(required) < len(command.params))])
        rows = [
            (f"`{spell(parameter, parameter.opts + parameter.secondary_opts)}`", default(parameter), parameter.help)
            for parameter in command.params
        ]
        blocks += [f"## {name}", command.help, f"```text\n{usage}\n```"]
        blocks += [table(("argument or option", "default", "meaning"), rows)]
    return "\n\n".join(blocks) + "\n"


def spell(parameter, flags):
    """A parameter as it is typed, such as `--voxel-size Z Y X`."""
    if parameter.param_type_name == "argument":
        return parameter.metavar
    if parameter.is_flag:
        return ", ".join(flags)
    placeholder = (parameter.metavar or "VALUE").replace("|", " or ")  # a bar would end the table's cell
    return f"{', '.join(flags)} {placeholder}"


def default(parameter):
    value = parameter.default
    if parameter.required:
        return "required"
    if value is None or (value is False and not parameter.secondary_opts):
        return ""
    if isinstance(value, bool):
        return f"`{(parameter.opts if value else parameter.secondary_opts)[0]}`"
    return f"`{' '.join(map(str, value)) if isinstance(value, tuple) else value}`"


def python_page():
    names = sorted(vascdask.__all__, key=lambda name: (name[0].isupper(), name))  # functions, then classes
    rows = [(f"[`{name}`](#{name.lower()}{suffix(name)})", summary(getattr(vascdask, name))) for name in names]
    blocks = ["# Python API", NOTICE, PYTHON_OPENING, table(("name", "what it is for"), rows)]
    for name in names:
        member = getattr(vascdask, name)
        if inspect.isclass(member):
            blocks += [f"## {name}{suffix(name).replace('-', ' ')}", *describe(member), *describe_members(member)]
        else:
            blocks += [f"## {name}", signature(f"vascdask.{name}", member), *describe(member)]
    return re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](\1)", "\n\n".join(blocks)) + "\n"


def suffix(name):
    """Keeps the anchor of the class `Plan` apart from that of the function `plan`."""
    return "-class" if name[0].isupper() else ""


def describe_members(cls):
    """The public methods and properties. A property with no docstring is described among the class's attributes."""
    for name, member in vars(cls).items():
        is_property = isinstance(member, property | cached_property)
        if name.startswith("_") or not (is_property or inspect.isroutine(member)) or not member.__doc__:
            continue
        yield f"### {cls.__name__}.{name}"
        if not is_property:
            yield signature(f"{cls.__name__}.{name}", getattr(cls, name))
        yield from describe(member)


def signature(name, function):
    """The call, without annotations: the docstring gives each type in words."""
    parameters = inspect.signature(function).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"])
    return "\n".join(["```text", *wrap(f"{name}{bare}", 100, subsequent_indent="    "), "```"])


def summary(member):
    return inspect.getdoc(member).split("\n")[0]


def describe(member):
    """A numpydoc docstring, as blocks of Markdown."""
    opening, *sections = re.split(r"\n\n(\w[\w ]*)\n-{3,}\n", inspect.getdoc(member))
    yield opening
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        if title == "Examples":
            yield "```python\n" + re.sub(r"^(>>>|\.\.\.) ", "", text, flags=re.MULTILINE) + "\n```"
        elif title in ("Parameters", "Attributes", "Returns", "Raises"):
            yield "\n".join(map(list_item, re.split(r"\n(?=\S)", text)))
        else:
            yield text


def list_item(entry):
    head, _, meaning = entry.partition("\n")
    names, _, kind = head.partition(" : ")
    label = ", ".join(f"`{name}`" for name in names.split(", ")) + (f" ({kind})" if kind else "")
    return f"- {label}: {' '.join(dedent(meaning).splitlines())}"


def table(header, rows):
    lines = ["| " + " | ".join(cell or "" for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


PAGES = {"commands.md": commands_page, "python.md": python_page}

if __name__ == "__main__":
    for file, make in PAGES.items():
        (DOCS / file).write_text(make(), encoding="utf-8")
