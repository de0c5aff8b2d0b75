import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.mark.skipif(not find_spec("napari"), reason="needs the extra napari")
@pytest.mark.skipif(not all(map(shutil.which, ("xvfb-run", "xdotool"))), reason="needs Xvfb and xdotool")
def test_in_a_real_window(tmp_path):
    """In a process of its own, on a screen of its own, with napari's settings in a folder of their own."""
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1500x1000x24 -nolisten tcp"]
    tests = [sys.executable, "-m", "pytest", Path(__file__).with_name("in_window.py"), "--basetemp", tmp_path / "files"]
    settings = {"XDG_CONFIG_HOME": str(tmp_path), "QT_QPA_PLATFORM": "xcb"}
    done = subprocess.run(screen + tests, env=os.environ | settings, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
