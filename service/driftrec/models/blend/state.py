"""The parameters of `blend`, and the parts that it is made of."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import WIDTH, Fixed, Scratch, padded, zeros
from driftrec.kernels.ranking import Scorer, new_scorer
from driftrec.models.base import MOST_NEW, Params
from driftrec.models.blend.activity import Activity, new_activity
from driftrec.models.blend.content import MOST_CANDIDATES, Content, new_content
from driftrec.models.blend.context import RECENCY_BUCKETS
from driftrec.models.blend.cooccurrence import Cooccurrence, new_cooccurrence
from driftrec.models.blend.embeddings import Embeddings, new_embeddings
from driftrec.models.blend.features import (
    COUNTS,
    FIRST_CONTENT,
    FIRST_SUM,
    MATCHES,
    SUM_LANES,
    SUMS,
)
from driftrec.models.blend.negatives import Negatives, new_negatives
from driftrec.models.blend.network import Network, new_network
from driftrec.models.blend.sums import OWN_HISTORY, Sums, new_sums
from driftrec.models.blend.weights import Weights, new_weights

AFFINITY_SCALE = 0.25
MIXED, REPEATS, WITH_CONTENT = range(3)  # in `BlendState.tallies`


class BlendParams(Params):
    searched = ("learning_rate", "linked")

    factors: int = Field(32, ge=1, le=512, description="Length of each vector")
    learning_rate: float = Field(0.15, ge=0, le=10, description="Step size of the vectors")
    negatives: int = Field(50, ge=5, le=1000, description="Items that an event is compared with")
    linked: int = Field(
        48, ge=0, le=OWN_HISTORY, description="Latest events whose neighbours count"
    )
    shortlist: int = Field(150, ge=0, le=1000, description="Best items that the network reorders")


class CandidateTable(NamedTuple):
    """A row for each item of a shortlist, or of the sample that an event is compared with."""

    items: Scratch
    features: Scratch
    priors: Scratch
    scores: Scratch
    plain_scores: Scratch  # without co-occurrence, and with the affinities at full weight
    chances: Scratch
    errors: Scratch


class BlendState(NamedTuple):
    scorer: Scorer
    activity: Activity
    cooccurrence: Cooccurrence
    embeddings: Embeddings
    sums: Sums
    content: Content
    mix: Weights  # row 0 weighs counts and matches; then a row for the sums in each recency bucket
    network: Network
    negatives: Negatives
    table: CandidateTable
    usual_praise: Fixed  # its recent mean over all events
    tallies: Fixed  # events that the mix has learned from, repeats, and the first with content


def new_state(params: BlendParams) -> BlendState:
    rows = padded(max(2 * params.negatives, params.shortlist) + 1)
    sums = new_sums(params.linked, rows + MOST_CANDIDATES + MOST_NEW)
    mix = zeros((1 + RECENCY_BUCKETS, max(padded(FIRST_SUM), SUM_LANES)))
    mix[0, :FIRST_SUM] = [feature.weight for kind in (COUNTS, MATCHES) for feature in kind.values()]
    mix[1:, : len(SUMS)] = [feature.weight for feature in SUMS.values()]
    features = zeros((rows, FIRST_CONTENT + WIDTH))
    columns = (zeros(rows + WIDTH) for _ in range(5))
    return BlendState(
        scorer=new_scorer(params.factors, OWN_HISTORY, params.shortlist),
        activity=new_activity(),
        cooccurrence=new_cooccurrence(),
        embeddings=new_embeddings(params.factors, params.learning_rate),
        sums=sums,
        content=new_content(len(sums.rows)),
        mix=new_weights(mix),
        network=new_network(rows),
        negatives=new_negatives(params.negatives, len(sums.rows)),
        table=CandidateTable(zeros(rows, np.int32), features, *columns),
        usual_praise=zeros(1, np.float64),
        tallies=zeros(3, np.int64),
    )
