"""What a replay can be asked to do."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from driftrec.engine.learners.learner import DEFAULT_SEED
from driftrec.options import EventWeights
from driftrec.schema.event_types import DEFAULT_WEIGHTS

Split = Literal["none", "time", "random", "online"]
Period = Literal["auto", "day", "week"]


class ReplayOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    models: list[str] = Field([], max_length=32, description="SPECs; by default the usual four")
    k: int = Field(100, ge=1, le=1_000_000, description="A rank beyond this is a miss")
    protocol: Literal["live", "strict"] = "live"
    include_seen: bool = Field(False, description="Make seen items eligible, and score repeats")
    weights: EventWeights = Field(DEFAULT_WEIGHTS, description="Changes to the default weights")
    seed: int = Field(
        DEFAULT_SEED, ge=0, lt=2**63, description="Of every random draw; the service's by default"
    )
    split: Split = Field(
        "none",
        description="Score only a test part: the latest events (time) or random ones (random) "
        "with the model frozen, or the latest while it goes on learning (online)",
    )
    test_share: float = Field(0.2, gt=0, lt=1, description="The test part's share of the events")
    score_types: str = Field("", description="Score only these event types, as in cart,purchase")
    baskets: bool = Field(False, description="Rank all events of one time before learning any")
    next_visit: bool = Field(False, description="Add the NDCG@10 of lists made before users return")
    full_rank: bool = Field(False, description="Add AUC, mean percentile rank and uncut NDCG")
    period: Period = Field("auto", description="Of each point of the timeline; auto gives 50")
    diagnostics: bool = Field(False, description="Add the log's shape and the scores' statistics")
    ranks: bool = Field(False, description="Add each scored event's rank")

    @field_validator("weights")
    @classmethod
    def _over_the_defaults(cls, weights: dict[str, float]) -> dict[str, float]:
        return DEFAULT_WEIGHTS | weights

    @property
    def is_offline(self) -> bool:
        """Whether the model is frozen while it is tested."""
        return self.split in ("time", "random")
