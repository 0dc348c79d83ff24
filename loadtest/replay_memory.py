"""Replays a log with each model in a process of its own, and prints that process's peak memory.

python -m loadtest.replay_memory LOG [SPEC...]
"""

import argparse
import json
import os
import subprocess
import sys

from driftrec.models import MODELS

VARIANTS = ["amf:objective=msre", "mf:objective=ndcg", "item-knn:svd_factors=16"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("specs", nargs="*")
    flags = parser.parse_args()
    for spec in flags.specs or [*MODELS, *VARIANTS]:
        command = [sys.executable, "-m", "driftrec", "replay", flags.log, "--model", spec, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            result = json.load(child.stdout)["results"][0]
            usage = os.wait4(child.pid, 0)[2]
        print(
            f"{spec}: {usage.ru_maxrss / 1024:.0f} MiB, {usage.ru_utime:.0f} s of CPU, "
            f"NDCG {result['ndcg']:.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
