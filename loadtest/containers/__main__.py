"""Runs the Dockerfile and the Compose file on a Docker engine, and checks the Kubernetes manifest.

python -m loadtest.containers [--only PART...]

It needs Docker with Compose, `chromium`, and the extras `dev` and `bench`. Where the base images
cannot be pulled, run `python -m loadtest.containers.stand_ins` first.
"""

import argparse
import signal
import tempfile
from pathlib import Path

from loadtest.containers.cluster import cluster
from loadtest.containers.kubernetes import pod, schema
from loadtest.containers.stack import demo, persistence, read_only, replicas, settings, stop

PARTS = {
    part.__name__: part
    for part in (demo, settings, persistence, replicas, cluster, read_only, stop, schema, pod)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # or containers would outlive us
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name}: {PARTS[name](Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
