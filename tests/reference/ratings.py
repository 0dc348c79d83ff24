"""Plain twins of `omf` and the batch models, on dense matrices with NaN for a missing cell."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, logit

from driftrec.kernels.draws import draw, uniform


@np.errstate(over="ignore")
def omf_predictions(params, users, items, values):
    """Each rating, predicted before it is learned. Dual averaging is written as its definition."""
    rows, seen, predictions = {}, [], []  # a row is a vector and then a bias

    def estimate(user, item):
        score = user[:-1] @ item[:-1] + user[-1] + item[-1]
        if params.link == "identity" or np.ptp(seen) == 0:
            return score
        low, span = min(seen) - 0.1 * np.ptp(seen), 1.2 * np.ptp(seen)
        middle = (np.mean(seen) - low) / span
        gain = np.std(seen) / (span * middle * (1 - middle))
        return span * (expit(logit(middle) + gain * score) - middle) / np.std(seen)

    sums, nothing = {}, np.zeros(params.factors + 1)
    for number, (user, item, value) in enumerate(zip(users, items, values, strict=True)):
        keys = (("user", user), ("item", item))
        if seen:
            guess = np.mean(seen) + (np.std(seen) or 1) * estimate(
                *(rows.get(x, nothing) for x in keys)
            )
        predictions.append(np.clip(guess, min(seen), max(seen)) if seen else np.nan)
        seen.append(value)
        for side, key in enumerate(keys):
            if key not in rows:
                stream = draw(draw(draw(np.uint64(0), 0), number), side)
                start = [
                    0.1 * (2 * uniform(stream, column) - 1) for column in range(params.factors)
                ]
                rows[key] = np.array([*start, 0.0])
                head_start = 1 / (params.learning_rate * params.l2) - 1  # in steps
                sums[key] = (head_start * params.l2 * rows[key], head_start)
        own, theirs = (rows[key] for key in keys)
        target, nudge = (value - np.mean(seen)) / (np.std(seen) or 1), np.append(nothing[1:], 1e-6)
        low, high = ((target - estimate(own + h, theirs)) ** 2 / 2 for h in (-nudge, nudge))
        for key, other in zip(keys, (theirs, own), strict=True):
            descent = (low - high) / 2e-6 * np.append(other[:-1], 1)
            if params.method == "sgd":
                rows[key] = rows[key] + params.learning_rate * (descent - params.l2 * rows[key])
            else:
                total, steps = sums[key] = (sums[key][0] + descent, sums[key][1] + 1)
                rows[key] = total / steps / params.l2
    return np.array(predictions)


def ridge(regressors, weights, targets, penalties):
    """Equations 2.10 and 2.14, for each row of weights and targets."""
    return np.array(
        [
            np.linalg.solve(
                (regressors.T * w) @ regressors + np.diag(penalties), regressors.T @ (w * t)
            )
            for w, t in zip(weights, targets, strict=True)
        ]
    )


def lmf_objective(users, items, weighted_counts, l2, factors):
    scores = users @ items.T
    likelihood = weighted_counts * scores - (1 + weighted_counts) * np.logaddexp(0, scores)
    return likelihood.sum() - l2 / 2 * sum(np.sum(x[:, :factors] ** 2) for x in (users, items))


def svd_ratings(ratings, rank):
    means = np.nanmean(ratings, axis=0)
    left, values, right = np.linalg.svd(np.where(np.isnan(ratings), means, ratings) - means)
    return means + left[:, :rank] * values[:rank] @ right[:rank]


def similarities(rows, kind, power=2.0):
    if kind in ("cosine", "pearson"):
        return 1 - cdist(rows, rows, {"pearson": "correlation"}.get(kind, kind))
    if kind == "hamming":
        return 1 / (1 + rows.shape[1] * cdist(rows, rows, kind))
    settings = {"p": power} if kind == "minkowski" else {}
    return 1 / (1 + cdist(rows, rows, {"manhattan": "cityblock"}.get(kind, kind), **settings))


def user_knn(ratings, params):
    """Predicted ratings, NaN where no neighbour has one, and the scores that lists go by."""
    is_rated = ~np.isnan(ratings)
    centres = params.centre * np.nanmean(ratings, axis=1, keepdims=True)
    deviations = np.nan_to_num(ratings - centres)
    links = similarities(deviations, params.similarity, params.power)
    links[(1.0 * is_rated @ is_rated.T == 0) | np.eye(len(links), dtype=bool)] = -np.inf
    is_near = links >= np.sort(links)[:, [-params.neighbours]]
    links = np.where(is_near & np.isfinite(links), links, 0)
    with np.errstate(invalid="ignore"):
        return centres + links @ deviations / (abs(links) @ is_rated), links @ np.nan_to_num(
            ratings
        )
