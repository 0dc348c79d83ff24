"""The parameters of `blend`, and the parts that it is made of."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import WIDTH, Fixed, Scratch, padded, zeros
from driftrec.kernels.ranking import Scorer, new_scorer
from driftrec.models.base import Params
from driftrec.models.blend.activity import INITIAL_WEIGHTS, Activity, new_activity
from driftrec.models.blend.context import MOODS
from driftrec.models.blend.evidence import IS_OWN, OWN_REACH, Evidence, new_evidence
from driftrec.models.blend.links import Links, new_links
from driftrec.models.blend.negatives import Negatives, new_negatives
from driftrec.models.blend.network import FEATURES, Network, new_network
from driftrec.models.blend.taste import Taste, new_taste
from driftrec.models.blend.weights import Weights, new_weights

# An item's features: its counts, its linear score (for the network alone), its affinity with each
# part of the taste, and its evidence.
SCORE_FEATURE, BRIEF_FEATURE, LONG_FEATURE, EVIDENCE_FEATURES = range(WIDTH - 3, WIDTH + 1)
AFFINITY_SCALE = 0.25
MIXED, REPEATS = 0, 1  # in `BlendState.tallies`


class BlendParams(Params):
    searched = ("learning_rate", "linked")

    factors: int = Field(32, ge=1, le=512, description="Length of each vector")
    learning_rate: float = Field(0.15, ge=0, le=10, description="Step size of the vectors")
    negatives: int = Field(50, ge=5, le=1000, description="Items that an event is compared with")
    linked: int = Field(48, ge=0, le=OWN_REACH, description="Latest events whose links are read")
    shortlist: int = Field(150, ge=0, le=1000, description="Best items that the network reorders")


class Sheet(NamedTuple):
    """A row for each item that is being looked at closely."""

    items: Scratch
    features: Scratch
    priors: Scratch
    scores: Scratch
    plain_scores: Scratch  # without links, and with the affinities at full weight
    chances: Scratch
    errors: Scratch


class BlendState(NamedTuple):
    scorer: Scorer
    activity: Activity
    links: Links
    taste: Taste
    evidence: Evidence
    mix: Weights  # row 0 weighs counts and affinities; then a row for evidence in each mood
    network: Network
    negatives: Negatives
    sheet: Sheet
    tallies: Fixed  # events that the mix has learned from, and repeats


def new_state(params: BlendParams) -> BlendState:
    rows = padded(max(2 * params.negatives, params.shortlist) + 1)
    evidence = new_evidence(params.linked, rows)
    mix = np.array([INITIAL_WEIGHTS, *[np.where(IS_OWN, 0.5, 1.0)] * MOODS])
    mix[0, [BRIEF_FEATURE, LONG_FEATURE]] = 0.5 / AFFINITY_SCALE
    columns = (zeros(rows + WIDTH) for _ in range(5))
    return BlendState(
        scorer=new_scorer(params.factors, OWN_REACH, params.shortlist),
        activity=new_activity(),
        links=new_links(),
        taste=new_taste(params.factors, params.learning_rate),
        evidence=evidence,
        mix=new_weights(mix),
        network=new_network(rows),
        negatives=new_negatives(params.negatives, len(evidence.rows)),
        sheet=Sheet(zeros(rows, np.int32), zeros((rows, FEATURES)), *columns),
        tallies=zeros(2, np.int64),
    )
