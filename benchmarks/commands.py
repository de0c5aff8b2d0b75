"""Time every command and public function, and print Markdown tables. docs/timings.md has the method.

    python benchmarks/commands.py [--jobs run 'export*'] [--inputs small dense] [--through python] [--folder KEPT]

It forks, so it needs Linux. Use an idle machine.
"""

import argparse
import os
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from select import select

import command_inputs
import psutil

import vascdask
from vascdask.core.storage import StorePath

INPUTS = [*command_inputs.SHAPES, "graph"]
BY_COMMAND = ["small", "large"]  # by default; a command only adds its start-up to its function, whatever the input
FORMATS = ("csv", "graphml", "swc", "vtp", "geff", "precomputed", "zarr")
READABLE = FORMATS[:4]
# The functions that have no command, and what makes each do its work.
FUNCTIONS = {
    "open_volume": lambda volume: volume.max().compute(),
    "open_result": lambda result: result.to_networkx(),
    "open_registration": lambda registration: registration,
    "load_graph": lambda graph: graph,
}
SAMPLING_SECONDS = 0.05


def jobs(name, folder):
    """By name: the function, its arguments and its options. A job writes to the place of its own name."""
    is_graph, image = name == "graph", folder / "inbox/image.ome.tif"
    graph = folder / ("truth" if is_graph else "run")
    atlas = {"atlas": folder / "atlas.ome.zarr", "names": folder / "names.csv", "exclude": folder / "tears.ome.zarr"}

    def job(label, function, *arguments, **options):
        return {label: (function, arguments, options | {"output": folder / label})}

    on_volumes = {
        "info": ("info", [image], {}),
        "open_volume": ("open_volume", [image], {}),
        **job("convert", "convert", image),
        "plan": ("plan", [image], {}),
        **job("run", "run", image),
        **job("run-mask", "run", folder / "mask.ome.zarr", segmented=True),
        **job("run-given", "run", image, mask=folder / "mask.ome.zarr"),
        **job("run-tree", "run", image, method="tree"),
        **job("ingest", "ingest", folder / "inbox", settle_seconds=0),
        "status": ("status", [folder / "ingest"], {}),
        "report": ("report", [graph], {}),
        "open_result": ("open_result", [graph], {}),
        **job("compare", "compare", folder / "sheet.csv"),
    }
    on_graphs = {
        **job("measure", "measure", graph, **(atlas if is_graph else {})),
        **job("edit", "edit", graph, shortest_spur=15, shortest_piece=50),
        **job("classify", "classify", graph),
        **job("track", "track", [graph, folder / "moved"]),
        **job("orient", "orient", graph, vessels="arteries"),
        **job("register", "register", graph, folder / "moved"),
        "open_registration": ("open_registration", [folder / "register"], {}),
        "score": ("score", [graph, folder / "truth"], {}),
        "load_graph": ("load_graph", [graph], {}),
        **{f"export.{kind}": ("export", [graph, folder / f"export.{kind}"], {"overwrite": True}) for kind in FORMATS},
        **{f"load_graph.{kind}": ("load_graph", [folder / f"export.{kind}"], {}) for kind in READABLE},
    }
    if name == "huge":  # one vessel is too few to register
        del on_graphs["register"], on_graphs["open_registration"], on_graphs["track"]
    if is_graph:  # a label volume needs the voxels of a result
        del on_graphs["export.zarr"]
    making = job("demo", "demo") if name == "small" else {}
    if name in ("small", "large", "slab"):
        making |= job("synth", "synth", shape=command_inputs.SHAPES[name])
    return on_graphs if is_graph else making | on_volumes | on_graphs


def places_in(arguments):
    return [place for argument in arguments for place in (argument if type(argument) is list else [argument])]


def call(function, arguments, options):
    found = getattr(vascdask, function)(*arguments, **options)
    FUNCTIONS.get(function, id)(found)


def command(function, arguments, options):
    words = [str(Path(sys.executable).with_name("vascdask")), function, *places_in(arguments)]
    for name, value in options.items():
        words += [f"--{name.replace('_', '-')}", *([] if value is True else value if type(value) is tuple else [value])]
    os.execv(words[0], [*map(str, words)])


def time_forked(action, log=None, sampling_seconds=SAMPLING_SECONDS):
    """Wall seconds, CPU seconds and peak MiB of a forked process and its workers; None if it fails."""
    sys.stdout.flush()
    start, peak = time.perf_counter(), 0
    if not (child := os.fork()):
        for stream in (1, 2):
            os.dup2(log.fileno() if log else 2, stream)
        try:
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        sys.stdout.flush()
        os._exit(0)
    process, ended = psutil.Process(child), os.pidfd_open(child)
    while not select([ended], [], [], sampling_seconds)[0]:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
    os.close(ended)
    seconds, (_, status, usage) = time.perf_counter() - start, os.wait4(child, 0)
    return None if status else (seconds, usage.ru_utime + usage.ru_stime, max(peak, 1024 * usage.ru_maxrss) / 2**20)


def time_job(label, every, folder, through=call):
    """The jobs whose output this one reads are run first, if they have not been."""
    function, arguments, options = every[label]
    needed = ["run", "run-mask"] if function == "compare" else [place.name for place in places_in(arguments)]
    for other in needed:
        if other in every and other != label and not (folder / other).path.exists():
            time_job(other, every, folder)
    (folder / label).delete()
    with tempfile.TemporaryFile("w+") as log:
        figures = time_forked(partial(through, function, arguments, options), log)
        log.seek(0)
        return "{:.2f} / {:.2f} / {:.0f}".format(*figures) if figures else f"failed: {log.readlines()[-1].strip()}"


def prepare_input(root, name, segments):
    folder = root / (f"graph-{segments}" if name == "graph" else name)
    if not (folder / "made").is_file():
        make = command_inputs.make_graph if name == "graph" else command_inputs.make_volume
        if not time_forked(partial(make, folder, segments if name == "graph" else name)):
            sys.exit(f"could not make the input {name}")
        (folder / "made").write(b"")
    return folder


def print_table(title, cells):
    labels, names = (list(dict.fromkeys(column)) for column in zip(*cells, strict=True))
    print(f"\n| {title}: wall s / CPU s / MiB | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
    for label in labels:
        print(f"| `{label}` | {' | '.join(cells.get((label, name), '') for name in names)} |")


def main(options, root):
    for name in vascdask.__all__:
        getattr(vascdask, name)  # imported once, for all the forks
    tables = {"python": {}, "command": {}}

    def chosen_jobs(name):
        folder = prepare_input(root, name, options.segments)
        every = jobs(name, folder)
        return [(label, every, folder) for label in every if any(fnmatch(label, pattern) for pattern in options.jobs)]

    for job in chosen_jobs("small"):
        time_job(*job)  # so that no timed job compiles a kernel
    for name in options.inputs or INPUTS:
        for label, every, folder in chosen_jobs(name):
            for way in options.through or (tables if name in BY_COMMAND else ["python"]):
                if way == "python" or every[label][0] not in FUNCTIONS:
                    tables[way][label, name] = time_job(label, every, folder, call if way == "python" else command)
                    print(f"{name:<6} {label:<20} {way:<8} {tables[way][label, name]}", file=sys.stderr)
    for way, cells in tables.items():
        if cells:
            print_table(way, cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", nargs="+", default=["*"], help="the names of rows; * stands for any letters")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS)
    parser.add_argument(
        "--through", nargs="+", choices=["python", "command"], help=f"by default commands on {BY_COMMAND}"
    )
    parser.add_argument("--segments", type=int, default=40_000, help="in the input `graph`")
    parser.add_argument("--folder", help="keep the inputs here, and reuse them")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(chosen, StorePath.of(chosen.folder or scratch))
