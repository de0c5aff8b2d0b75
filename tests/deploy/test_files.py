"""The files in deploy/, against their real schemas and tools. A test skips where its tool is missing."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import pytest
import typer
import yaml
from distributed.cli import dask_scheduler, dask_worker

from vascdask.cli import app
from vascdask.commands.run.settings_file import read_settings

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
KUBERNETES = "1.31"  # the first in which podFailurePolicy is stable
RESOURCES = [each for file in sorted(DEPLOY.glob("kubernetes/*")) for each in yaml.safe_load_all(file.read_text())]
COMPOSE = yaml.safe_load((DEPLOY / "docker/compose.yaml").read_text())


def values_of(key, tree):
    for name, value in tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ():
        yield from [value] if name == key else values_of(key, value)


def tool(name, *arguments, **options):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
    done = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commands():
    yield from (*values_of("args", RESOURCES), *values_of("command", COMPOSE))
    for file in sorted(path for path in DEPLOY.rglob("*") if path.is_file()):
        text = file.read_text().replace('"${SLURM_CPUS_PER_TASK}" "${@:3}"', "32")
        for line in re.findall(r"(?:^# |RUN |exec |bin/|^ +)(vascdask [a-z-][^&\n]*)", text, re.MULTILINE):
            yield shlex.split(line)
        yield from map(json.loads, re.findall(r"^CMD (.*)", text, re.MULTILINE))


def test_every_command_parses():
    programs = {"vascdask": typer.main.get_command(app).commands}
    programs["dask"] = {"scheduler": dask_scheduler.main, "worker": dask_worker.main}
    found = [command for command in commands() if command[1] != "--help"]
    assert len(found) >= 13
    for program, name, *arguments in found:
        programs[program][name].make_context(name, arguments)


def closed(schema):
    """The API server drops unknown fields silently, so a misspelt one must fail here."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    return strict | {name: closed(value) for name, value in schema.items()}


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda resource: resource["kind"])
def test_a_resource_fits_its_schema_and_a_misspelling_does_not(resource):
    validator = pytest.importorskip("kubernetes_validate")
    if not (operator := find_spec("dask_kubernetes")):
        pytest.skip("needs dask-kubernetes")
    if resource["apiVersion"].startswith("kubernetes.dask.org/"):
        (file,) = Path(operator.origin).parent.rglob(f"crds/{resource['kind'].lower()}.yaml")
        (version,) = yaml.load(file.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))["spec"]["versions"]
        assert resource["apiVersion"] == f"kubernetes.dask.org/{version['name']}"
        schema = jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]["properties"]["spec"]))

        def validate(each):
            schema.validate(each["spec"])
    else:

        def validate(each):
            validator.validate(each, KUBERNETES, strict=True)

    validate(resource)
    misspelt = re.sub(
        '"(limits|minimum|policyTypes|metadata(?=": {"name": "vascdask"}))"', r'"\1x"', json.dumps(resource)
    )
    with pytest.raises((jsonschema.ValidationError, validator.ValidationError)):
        validate(json.loads(misspelt))


def test_no_scheduler_is_exposed_and_every_container_is_limited():
    assert {service["type"] for service in values_of("service", RESOURCES)} == {"ClusterIP"}
    assert not any(list(values_of(key, RESOURCES)) for key in ("hostNetwork", "hostPort", "nodePort"))
    assert {each["metadata"].get("namespace", each["metadata"]["name"]) for each in RESOURCES} == {"vascdask"}
    assert "NetworkPolicy" in {each["kind"] for each in RESOURCES}
    for (container,) in values_of("containers", RESOURCES):
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}
        assert (container["name"] == "scheduler") != bool(list(values_of("secretRef", container)))
    for service in COMPOSE["services"].values():
        assert not service.keys() & {"ports", "network_mode"}
        assert [COMPOSE["networks"][name]["internal"] for name in service["networks"]] == [True]


def test_a_job_that_fails_or_is_lost_gives_its_workers_back():
    """The operator waits for the pod's phase Failed, which a pod that is restarted never reaches."""
    (job,) = (each["spec"] for each in RESOURCES if each["kind"] == "DaskJob")
    assert job["job"]["spec"]["restartPolicy"] == "Never"
    assert job["cluster"]["spec"]["idleTimeout"] > 0


def test_the_images_install_what_is_there():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for text in ((DEPLOY / name).read_text() for name in ("docker/Dockerfile", "slurm/vascdask.def")):
        sources = " ".join(re.findall(r"^(?:COPY| {3}) (.*) /src\S*$", text, re.MULTILINE)).split()
        assert set(sources) == {"pyproject.toml", project["readme"], "LICENSE", "vascdask"}
        assert set(re.search(r"/src\[(.*)\]", text)[1].split(",")) <= project["optional-dependencies"].keys()
    images = {*values_of("image", RESOURCES), *values_of("image", COMPOSE)}
    assert images == {f"vascdask:{project['version']}"}


def test_the_slurm_settings_are_read():
    assert read_settings(DEPLOY / "slurm/settings.toml")["slurm"]["interface"]


def test_compose_accepts_its_file():
    environment = os.environ | {"INBOX": "/in", "ARCHIVE": "/out"}
    assert "ingest" in tool("docker-compose", "-f", DEPLOY / "docker/compose.yaml", "config", env=environment)


def test_systemd_accepts_its_units(tmp_path):
    for unit in (DEPLOY / "systemd").iterdir():  # it wants the program to exist
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/vascdask/bin/vascdask", sys.executable))
    assert not tool("systemd-analyze", "verify", "--recursive-errors=no", *tmp_path.iterdir())


def test_shellcheck_accepts_the_batch_script():
    assert not tool("shellcheck", DEPLOY / "slurm/run.sbatch")
