import os
import subprocess
import sys

from vascdask.pipeline.compilation import _stamp


def test_kernels_for_one_processor_do_not_count_for_another():
    code = "from vascdask.pipeline.compilation import _stamp; print(_stamp().name)"
    own, other = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | more, text=True).strip()
        for more in ({}, {"NUMBA_CPU_NAME": "generic"})
    )
    assert _stamp().name == own != other
