"""Times driftrec beside its peers, on this machine and in one run.

python -m loadtest.speed LOGS [--alpenglow PYTHON] [--only PART...]

LOGS is a folder of `time,user,item` files named *.csv.gz. docs/speed.md has the set-up.
"""

import argparse
import tempfile
from pathlib import Path

from loadtest.processes import Bench
from loadtest.speed import catalogue, commands, interfaces, replay, scale, serving
from loadtest.speed.tools import Run

PARTS = {
    "replay": replay.beside_alpenglow,
    "recommend": serving.recommend,
    "filters": catalogue.filters,
    "everybody": catalogue.everybody,
    "ingest": serving.ingest,
    "latency": serving.latency,
    "commands": commands.waits,
    "interfaces": interfaces.time_all,
    "heavy": interfaces.heavy_user,
    "scale": scale.twenty_million,
}
LONG_PARTS = {"models": replay.every_model, "thesis": scale.thesis_size, "soak": scale.soak}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--alpenglow", help="a Python with Alpenglow; else no ratios to it")
    parser.add_argument("--only", nargs="+", choices=[*PARTS, *LONG_PARTS], default=list(PARTS))
    flags = parser.parse_args()
    peer_results = {}
    for name in flags.only:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
            logs = sorted(flags.logs.glob("*.csv.gz"))
            (PARTS | LONG_PARTS)[name](
                Run(bench, Path(folder), logs, flags.alpenglow, peer_results)
            )


if __name__ == "__main__":
    main()
