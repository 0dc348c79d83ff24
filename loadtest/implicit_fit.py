"""Fits `ials` and `lmf` beside those of the `implicit` package, on one random 80/20 split.

python -m loadtest.implicit_fit LOG... [--rounds 3]

Both sides' vectors are scored by the same code: NDCG@100 by user, on first-time pairs. Our time
includes building the sparse matrix and the peer's does not; the peer gets the better of one
thread and all of them.
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.lmf import LogisticMatrixFactorization
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from driftrec.evaluation import ReplayOptions
from driftrec.evaluation.dataset import dataset_of
from driftrec.evaluation.passes import run_pass
from driftrec.evaluation.replay import figures_of
from driftrec.logfile import read_log
from driftrec.models import Spec, parse_spec
from driftrec.models.batch.cells import counts_of
from driftrec.models.batch.factors import Side, fitted

IALS = ["ials", "ials:factors=64,l2=30,alpha=3", "ials:factors=100,l2=0.01,alpha=0"]


def peer_ials(params, counts, threads):
    confidence = counts.copy()
    confidence.data = 1 + params.alpha * confidence.data
    settings = {"factors": params.factors, "iterations": params.iterations, "random_state": 0}
    peer = AlternatingLeastSquares(regularization=params.l2, num_threads=threads, **settings)
    return peer, confidence


def peer_lmf(params, counts, threads, alpha=1, **settings):
    peer = LogisticMatrixFactorization(num_threads=threads, random_state=0, **settings)
    return peer, alpha * counts


def measure(spec, dataset, fit):
    """The NDCG with this `fit`, and the seconds that it reports for the whole training part."""
    seconds = []

    def timed(state, params, batch):
        state, spent = fit(state, params, batch)
        seconds.append(spent)
        return state

    spec = Spec(replace(spec.model, fit=timed), spec.params)
    return figures_of(spec, dataset, run_pass(spec, dataset))["per_user"]["ndcg"], seconds[-1]


def ours(spec, dataset):
    def fit(state, params, batch):
        began = time.perf_counter()
        return spec.model.fit(state, params, batch), time.perf_counter() - began

    return measure(spec, dataset, fit)


def theirs(spec, dataset, make, threads):
    def fit(state, params, batch):
        cells = counts_of(batch)
        peer, matrix = make(params, csr_matrix(cells.matrix, dtype="float32"), threads)
        matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
        began = time.perf_counter()
        peer.fit(matrix, show_progress=False)
        spent = time.perf_counter() - began
        return fitted(state, cells, Side(peer.user_factors), Side(peer.item_factors)), spent

    return measure(spec, dataset, fit)


def compare(name, spec, dataset, make, rounds):
    own, peer = [], []
    for _ in range(rounds):
        own.append(ours(spec, dataset))
        peer += [theirs(spec, dataset, make, threads) for threads in (1, 0)]
    ndcg, peer_ndcg = own[0][0], peer[0][0]
    seconds, peer_seconds = (min(spent for _, spent in runs) for runs in (own, peer))
    print(
        f"{name} {spec}: NDCG {ndcg:.4f} against {peer_ndcg:.4f} ({ndcg / peer_ndcg:.1%}); "
        f"fit {seconds:.2f} s against {peer_seconds:.2f} s ({peer_seconds / seconds:.1f}x)",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["ials", "lmf"])
    arguments = parser.parse_args()
    threadpool_limits(1, "blas")  # as `implicit` asks
    for path in arguments.logs:
        dataset = dataset_of(
            read_log(path).log, ReplayOptions(protocol="strict", split="random", seed=0)
        )
        for text in IALS if arguments.only != "lmf" else ():
            compare(path.name, parse_spec(text), dataset, peer_ials, arguments.rounds)
        if arguments.only != "ials":
            lmf = parse_spec("lmf")
            compare(path.name, lmf, dataset, peer_lmf, rounds=1)
            settings = product((1, 10), (0.6, 6), (0.3, 1))
            makers = (
                partial(peer_lmf, alpha=alpha, regularization=l2, learning_rate=rate)
                for alpha, l2, rate in settings
            )
            best = max(theirs(lmf, dataset, make, 1)[0] for make in makers)
            print(f"{path.name} the peer's lmf at the best of 8 settings: {best:.4f}", flush=True)


if __name__ == "__main__":
    main()
