import os
import subprocess
import sys


def test_no_kernel_of_the_default_model_leaves_its_arrays():
    chosen = "blend or not (test_contract or test_builds or test_clock)"  # each model compiles anew
    tests = ["tests/engine", "tests/models/test_contract.py", "-k", chosen]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-xq", "-p", "no:cacheprovider", *tests],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:]
