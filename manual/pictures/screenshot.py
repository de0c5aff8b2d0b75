"""The demo's report, as a browser shows it."""

import os
import shutil
import subprocess
import sys

from PIL import Image
from specimens import new_folder

import vascdask

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
    "--virtual-time-budget=5000",
    "--window-size=1200,2000",
]


def report():
    chromium = shutil.which("chromium") or sys.exit("the picture of the report needs chromium on the PATH")
    folder = new_folder()
    vascdask.demo(folder / "demo")
    page, shot = folder / "demo" / "result" / "report.html", folder / "page.png"
    page.write_text(page.read_text("utf-8").replace(f"{folder}{os.sep}", ""), "utf-8")  # show no temporary path
    flags = FLAGS + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [chromium, *flags, f"--user-data-dir={new_folder()}", f"--screenshot={shot}", page.as_uri()]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    return Image.open(shot).crop((0, 0, 1200, 1710)).resize((1000, 1425), Image.Resampling.LANCZOS)


PICTURES = (report,)
