import subprocess
import sys

SCRIPT = """
import gc, sys, threading
import vascdask.engine.cluster

def ask(depth):
    if depth:
        return ask(depth - 1)
    garbage = [threading.local()]  # to free it, Python needs the list of threads
    garbage.append(garbage)
    del garbage
    gc.set_threshold(1)
    frames = sys._current_frames()
    gc.set_threshold(700)
    return frames

for depth in range(50):
    assert threading.get_ident() in ask(depth) and gc.isenabled()
"""


def test_a_collection_cannot_deadlock_the_profilers_call():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=60)
