"""`mf`: online matrix factorization. score = user vector . item vector

Kelen, Online Recommendation Systems (2016), section 2.2.3; the defaults are from figure 4.4.
"""

from typing import NamedTuple

from driftrec.kernels.arrays import PerUser, padded, zeros
from driftrec.kernels.ranking import Scorer, new_scorer
from driftrec.kernels.vectors import add_scaled, clear
from driftrec.models.base import Asker, Event, Model, Pool, learns, prepares
from driftrec.models.descent.devices import settle
from driftrec.models.descent.loop import OWN_VECTOR, Descent, descend, initialise, new_descent
from driftrec.models.descent.params import DescentParams


class MfState(NamedTuple):
    scorer: Scorer
    descent: Descent
    user_vectors: PerUser


def _new_state(params: DescentParams) -> MfState:
    scorer = new_scorer(params.factors, reach=0)
    return MfState(scorer, new_descent(params), zeros((0, padded(params.factors))))


@prepares(MfState)
def _prepare(state: MfState, asker: Asker) -> bool:
    scorer = state.scorer
    if asker.user >= 0:
        add_scaled(scorer.query, 0, 1.0, state.user_vectors, asker.user)
    for back in range(asker.lent):  # nothing was learned of these, so their own vectors stand in
        add_scaled(scorer.query, 0, 1 / asker.lent, scorer.vectors, asker.past.items[back])
    return asker.events > 0


@learns(MfState)
def _learn(state: MfState, asker: Asker, event: Event, pool: Pool) -> None:
    query = state.scorer.query
    if asker.events == 0:
        initialise(state.descent, query, 0, event, OWN_VECTOR)
    descend(state.descent, state.scorer, asker, event, pool, query)
    clear(state.user_vectors, asker.user)
    add_scaled(state.user_vectors, asker.user, 1.0, query, 0)
    settle(state.descent.devices, state.scorer, state.user_vectors, event)


MF = Model("mf", "Online matrix factorization", DescentParams, _new_state)
