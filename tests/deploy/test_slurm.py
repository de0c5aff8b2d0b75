"""A real SLURM, in namespaces of its own. It needs root and Debian's slurmctld, slurmd, slurm-client and munge."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import vascdask

HERE = Path(__file__).parent
PRIVATE = ["unshare", "--net", "--mount-proc", "--pid", "--fork", "--kill-child"]

SETTINGS = """
chunk = 32
[slurm]
interface = "lo"
jobs = 1
cores = 2
memory = "4GiB"
folder = "logs"
"""

# The only job is cancelled mid-run, so the run can end only if another is asked for.
SCRIPT = """
vascdask run "$1" -o adaptive --settings settings.toml --dashboard &
until [ -e adaptive/vascdask-work/mask/segmented/3.npz ]; do kill -0 $!; sleep 0.05; done
scancel --name=vascdask
test ! -e adaptive/summary.json
wait $!
while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done
python -c '
from vascdask.engine.slurm import Slurm, on_slurm
with on_slurm(Slurm("lo", 1, 1, "2GiB", folder="logs"), resources={"GPU": 1}) as workers:
    assert workers.limits() == [(2**31, 1)] and not workers.describe()
    assert workers.submit("sum", sum, [1, 2], resources={"GPU": 1}).result(100) == 3'
echo 'queue = "absent"' >>settings.toml
if vascdask run "$1" -o refused --settings settings.toml --quiet 2>refusal; then exit 1; fi
sbatch --cpus-per-task=1 "$2" "$1" plain --chunk 32
while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done
"""


def test_a_run_outlives_a_cancelled_job_and_the_batch_script_works(phantom_path, tmp_path, same_tables):
    if not all(map(shutil.which, ["slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare"])) or os.geteuid():
        pytest.skip("needs SLURM and root")
    if subprocess.run([*PRIVATE, "true"], capture_output=True).returncode:
        pytest.skip("cannot make namespaces here")
    (tmp_path / "settings.toml").write_text(SETTINGS)
    script = ["bash", "-ec", SCRIPT, "-", phantom_path, HERE.parents[1] / "deploy/slurm/run.sbatch"]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = [*PRIVATE, HERE / "slurm.sh", tmp_path, *script]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert "dashboard: http://127.0.0.1:8787/status" in done.stderr
    assert len(list(tmp_path.glob("logs/*.err"))) >= 2 and not list(tmp_path.glob("logs/keys-*"))
    assert "invalid partition" in (tmp_path / "refusal").read_text().splitlines()[-1]
    undisturbed = vascdask.run(phantom_path, tmp_path / "undisturbed", chunk=32)
    for name in ("adaptive", "plain"):
        same_tables(vascdask.open_result(tmp_path / name), undisturbed)
