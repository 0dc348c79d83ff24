"""`mf`: online matrix factorization. score = user vector . item vector

Kelen, Online Recommendation Systems (2016), section 2.2.3; the defaults are from figure 4.4.
"""

from typing import NamedTuple

from driftrec.kernels.arrays import PerUser, padded, zeros
from driftrec.kernels.ranking import Scorer, new_scorer
from driftrec.kernels.vectors import add_scaled, clear
from driftrec.models.base import Event, Model, Pool, Query, learns, prepares
from driftrec.models.descent.loop import OWN_VECTOR, Descent, descend, initialise, new_descent
from driftrec.models.descent.params import DescentParams
from driftrec.models.descent.statistics import settle


class MfState(NamedTuple):
    scorer: Scorer
    descent: Descent
    user_vectors: PerUser


def _new_state(params: DescentParams) -> MfState:
    scorer = new_scorer(params.factors, history_length=0)
    return MfState(scorer, new_descent(params), zeros((0, padded(params.factors))))


@prepares(MfState)
def _prepare(state: MfState, query: Query) -> bool:
    scorer = state.scorer
    if query.user >= 0:
        add_scaled(scorer.query_vector, 0, 1.0, state.user_vectors, query.user)
    # Nothing was learned of a request's items, so their own vectors stand in.
    for back in range(query.from_request):
        add_scaled(
            scorer.query_vector, 0, 1 / query.from_request, scorer.vectors, query.past.items[back]
        )
    return query.events > 0


@learns(MfState)
def _learn(state: MfState, query: Query, event: Event, pool: Pool) -> None:
    query_vector = state.scorer.query_vector
    if query.events == 0:
        initialise(state.descent, query_vector, 0, event, OWN_VECTOR)
    descend(state.descent, state.scorer, query, event, pool, query_vector)
    clear(state.user_vectors, query.user)
    add_scaled(state.user_vectors, query.user, 1.0, query_vector, 0)
    settle(state.descent.statistics, state.scorer, state.user_vectors, event)


MF = Model("mf", "Online matrix factorization", DescentParams, _new_state)
