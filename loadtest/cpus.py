"""Runs the kernels' twins and a short replay as compiled for other CPUs.

python -m loadtest.cpus [--arm PREFIX] [--only avx2 sse4 neon sve]

It needs an x86 machine with AVX2. For ARM it needs `qemu-aarch64`, and a PREFIX that holds an
aarch64 Python with the project's dependencies; docs/operations.md says how to make one.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
# What numba compiles for, and the CPU that QEMU then plays.
CPUS = {
    "avx2": ("haswell", None),
    "sse4": ("nehalem", None),
    "neon": ("neoverse-n1", "neoverse-n1"),
    "sve": ("neoverse-v1", "max,sve256=on"),
}
_TWINS = ("tests/kernels/test_vectors.py", "tests/kernels/test_scan.py")
_REPLAY = """
import json
from driftrec.evaluation import ReplayOptions, replay_log
from driftrec.logfile import generate_log
report = replay_log(generate_log(5000, 200, 5000), ReplayOptions(models=["popular", "blend"]))
print(json.dumps({result["model"]: result["ndcg"] for result in report["results"]}))
"""
_TOLERANCES = {"popular": 1e-9, "blend": 0.02}  # rounding differs, and learning builds on it


def run(name, arm, *arguments):
    target, played = CPUS.get(name, (None, None))
    python, env = [sys.executable], {"PYTHONPATH": str(ROOT / "service")}
    if target:
        env |= {"NUMBA_CPU_NAME": target, "NUMBA_CPU_FEATURES": ""}
    if played:
        sysroot = arm / "aarch64-conda-linux-gnu/sysroot"
        python = ["qemu-aarch64", "-cpu", played, "-L", sysroot, arm / "bin/python3"]
    done = subprocess.run(
        [*python, *arguments], env=os.environ | env, cwd=ROOT, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(
            f"{name} failed with {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
        )
    return done.stdout.splitlines()[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arm", type=Path)
    parser.add_argument("--only", nargs="+", choices=CPUS, default=list(CPUS))
    flags = parser.parse_args()
    if not flags.arm and any(CPUS[name][1] for name in flags.only):
        parser.error("neon and sve need --arm")
    native = json.loads(run("native", None, "-c", _REPLAY))
    print("native", native, flush=True)
    for name in flags.only:
        twins = run(name, flags.arm, "-m", "pytest", "-q", "--timeout=0", "--noconftest", *_TWINS)
        found = json.loads(run(name, flags.arm, "-c", _REPLAY))
        print(name, found, twins, flush=True)
        for model, tolerance in _TOLERANCES.items():
            assert abs(found[model] / native[model] - 1) <= tolerance, f"{model} differs on {name}"


if __name__ == "__main__":
    main()
