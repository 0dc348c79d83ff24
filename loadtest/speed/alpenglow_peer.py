"""Replays a log with Alpenglow and prints its NDCG@100 and rate as JSON.

Runs under Alpenglow's own Python 3.9: `python alpenglow_peer.py LOG mf|amf`.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from alpenglow.experiments import AsymmetricFactorExperiment, FactorExperiment

EXPERIMENTS = {
    "mf": lambda: FactorExperiment(top_k=100, dimension=10, learning_rate=0.14, negative_rate=99),
    "amf": lambda: AsymmetricFactorExperiment(
        top_k=100,
        dimension=10,
        learning_rate=0.11,
        negative_rate=110,
        norm_type="constant",
        cumulative_item_updates=True,
    ),
}


def main(path, model):
    log = pd.read_csv(path, dtype={"user": str, "item": str}).drop_duplicates(["user", "item"])
    for column in ("user", "item"):
        log[column] = pd.factorize(log[column])[0]
    started = time.perf_counter()
    ranks = EXPERIMENTS[model]().run(
        log.reset_index(drop=True), exclude_known=True, shuffle_same_time=False, verbose=False
    )["rank"]
    seconds = time.perf_counter() - started
    ndcg = (1 / np.log2(ranks + 1)).sum() / len(log)
    print(json.dumps({"ndcg": ndcg, "events_per_second": len(log) / seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
