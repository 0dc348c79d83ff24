"""`blend`: embeddings, trends, co-occurrence, habits and content, in a mix that it learns online.

    linear score = weights . counts + user vector . item vector + weights . sums
    final score  = linear score + network(the same features, the query), for the best 150

`features.py` names the features. docs/blend.md explains each part and what it is worth.
"""

from driftrec.models.base import Model
from driftrec.models.blend import learning, scoring  # noqa: F401 - they register their kernels
from driftrec.models.blend.index import shared_term
from driftrec.models.blend.state import BlendParams, new_state

BLEND = Model(
    "blend",
    "Embeddings, trends, co-occurrence, habits and content in a learned mix",
    BlendParams,
    new_state,
    shared_term=lambda state, item, others: shared_term(state.content.items, item, others),
    layout=4,
)
