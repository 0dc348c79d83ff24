"""Plain twins of `mf` and `amf`. They know each objective only by its loss."""

from collections import defaultdict

import numpy as np
from scipy.special import expit, ndtr

from driftrec.kernels.draws import below, draw, uniform
from driftrec.models.descent.loop import ITEM_VECTOR, NEGATIVES, OWN_VECTOR, SURVEY


def quadratic_cdf(z):
    x = np.clip(z / np.sqrt(6), -1, 1)
    return (1 + x) ** 2 / 2 if x <= 0 else 1 - (1 - x) ** 2 / 2


def rank_share(params, frame, score):
    cdf = quadratic_cdf if params.phi == "quadratic" else ndtr
    return cdf(-(score - frame.mean) / frame.sigma)


def loss(params, frame, target, score, around):
    """One item's loss, times the constant that docs/models.md states."""
    sign, rank = 2 * target - 1, frame.items * rank_share(params, frame, score)
    match params.objective:
        case "mse":
            return (target - score) ** 2 / 2
        case "logistic":
            return -np.log(expit(sign * score))
        case "bpr":
            return -np.log(expit(frame.anchor - score)) if not target else 0.0
        case "ndcg":  # the thesis lifts a rank to 1, and leaves that out of the derivative
            lift = max(0, 1 - frame.items * rank_share(params, frame, around))
            return -sign * np.log(2) / np.log2(rank + lift + 1)
        case "auc":
            return sign * rank / (frame.positives * max(1, frame.items - frame.positives))
        case "msre":
            return frame.sigma * (rank / frame.items - (1 - target)) ** 2 / 2


def step_length(params, frame, target, score):
    if params.objective == "rre":
        error = rank_share(params, frame, score) - (1 - target)
        length = np.sign(error) * abs(error) ** params.rre_power
    else:
        low, high = (loss(params, frame, target, score + h, score) for h in (-1e-6, 1e-6))
        length = (low - high) / 2e-6
    length *= params.positive_weight if target else params.negative_weight
    return length - params.score_l2 * score * (not target or params.score_l2_on == "all")


class Twin:
    def __init__(self, spec, frame_class):
        self.params, self.is_amf, self.frame_class = spec.params, spec.name == "amf", frame_class
        self.items, self.own = {}, {}  # `own` is by user in mf, and by history item in amf
        self.histories, self.recent, self.deck = defaultdict(list), [], []

    def _random(self, stream):
        draws = np.array([uniform(stream, column) for column in range(self.params.factors)])
        return self.params.initial_size * (2 * draws - 1)

    def _frame(self, user, item, query, stream):
        params, size = self.params, len(self.items)
        scores = {known: query @ vector for known, vector in self.items.items()}
        count, sigma = min(params.sigma_samples, size), params.sigma
        if params.sigma_from == "sample":
            for place in range(count):
                other = place + below(stream, place, size - place)
                self.deck[place], self.deck[other] = self.deck[other], self.deck[place]
        sample = {"sample": self.deck[:count], "recent": self.recent[-params.sigma_samples :]}
        if len(sampled := sample.get(params.sigma_from, [])) > 1:
            sigma = max(sigma, np.std([scores[other] for other in sampled], ddof=1))
        mean = np.mean(list(scores.values())) if params.mean == "exact" else 0.0
        positives = min(len(self.histories[user]) + 1, size)
        return self.frame_class(mean, sigma, size, positives, scores[item])

    def _negatives(self, user, item, stream):
        pool, wanted = list(self.items), self.params.negatives
        drawn = (pool[below(stream, attempt, len(pool))] for attempt in range(8 * wanted))
        return [other for other in drawn if other not in [item, *self.histories[user]]][:wanted]

    @np.errstate(over="ignore")
    def learn(self, user, item):
        params, history = self.params, self.histories[user]
        stream = draw(draw(np.uint64(0), 0), len(self.recent))
        self.recent.append(item)
        if item not in self.items:
            self.items[item] = self._random(draw(stream, ITEM_VECTOR))
            self.deck.append(item)
        self.own.setdefault(item if self.is_amf else user, self._random(draw(stream, OWN_VECTOR)))
        sources, shares = [user], np.ones(1)
        if self.is_amf:
            sources = list(dict.fromkeys(history))[::-1]
            shares = params.decay ** np.arange(len(sources))
            shares /= np.linalg.norm(shares)
        query = sum(
            (x * self.own[y] for x, y in zip(shares, sources, strict=True)), 0 * self.items[item]
        )
        frame, moved = self._frame(user, item, query, draw(stream, SURVEY)), 0 * query

        def current():
            return query if self.is_amf else query + moved

        def step(other, length, l2):
            vector, user_vector = self.items[other], current()
            self.items[other] = vector + params.learning_rate * (length * user_vector - l2 * vector)
            return moved + params.learning_rate * (length * vector - l2 * user_vector)

        moved, owed = step(item, step_length(params, frame, 1, frame.anchor), params.l2), 0.0
        for other in self._negatives(user, item, draw(stream, NEGATIVES)):
            score = current() @ self.items[other]
            moved = step(other, step_length(params, frame, 0, score), params.l2)
            owed -= step_length(params, frame, 0, score)
        if params.objective == "bpr":  # the loss is of a difference, so the slopes are opposite
            moved = step(item, owed, 0.0)
        for share, source in zip(shares, sources, strict=True):
            self.own[source] = self.own[source] + share * moved
        history.append(item)
        if params.rescale_every and len(self.recent) % params.rescale_every == 0:
            for table in (self.items, self.own):
                scale = params.rescale_norm / np.linalg.norm(list(table.values()), axis=1).mean()
                table.update({key: scale * vector for key, vector in table.items()})
