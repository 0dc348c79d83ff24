"""The parameters of the descent, and the values that suit each objective."""

from typing import Any, ClassVar, Literal

from pydantic import Field, model_validator

from driftrec.models.base import Params

Objective = Literal["mse", "logistic", "bpr", "ndcg", "auc", "msre", "rre"]

_FIXED_SIGMA = {"negative_weight": 0.01, "score_l2": 1.0, "learning_rate": 0.2, "negatives": 500}
_SAMPLED_SIGMA = {"mean": "exact", "sigma_from": "sample", "learning_rate": 0.1, "negatives": 10}
# Each objective's steps have a scale of their own, so each brings its own defaults.
PRESETS: dict[str, dict[str, Any]] = {
    "logistic": {"learning_rate": 0.15, "negatives": 10},
    "bpr": {"learning_rate": 0.05, "negatives": 10},
    "ndcg": _SAMPLED_SIGMA | {"negative_weight": 0.01},
    "auc": _SAMPLED_SIGMA | {"negative_weight": 0.1, "learning_rate": 0.01},
    "msre": _FIXED_SIGMA | {"positive_weight": 7.0},  # figure 4.16
    "rre": _FIXED_SIGMA | {"positive_weight": 2.0, "negative_weight": 0.002},
}


class DescentParams(Params):
    objective: Objective = Field(
        "mse", description="mse, logistic, bpr, ndcg, auc, msre or rre; it resets other defaults"
    )
    factors: int = Field(10, ge=1, le=512, description="Length of each vector")
    learning_rate: float = Field(0.14, gt=0, le=10, description="Step size")
    negatives: int = Field(99, ge=0, le=10_000, description="Unseen items sampled for each event")
    initial_size: float = Field(0.01, ge=1e-6, le=1, description="Vectors start within +- this")
    positive_weight: float = Field(1, ge=0, le=1000, description="Of the event's own step")
    negative_weight: float = Field(1, ge=0, le=1000, description="Of each negative's step")
    l2: float = Field(0, ge=0, le=10, description="Pull of each vector towards zero")
    score_l2: float = Field(0, ge=0, le=100, description="Pull of each score towards zero")
    score_l2_on: Literal["negatives", "all"] = Field("negatives", description="negatives or all")
    mean: Literal["zero", "exact"] = Field("zero", description="Of a user's scores: zero or exact")
    sigma_from: Literal["fixed", "recent", "sample"] = Field(
        "fixed", description="Deviation of a user's scores: fixed, recent positives or a sample"
    )
    sigma: float = Field(0.01, ge=1e-6, le=1000, description="Its fixed value, or else its floor")
    sigma_samples: int = Field(50, ge=2, le=10_000, description="Items that it is measured on")
    phi: Literal["exact", "quadratic"] = Field("exact", description="exact or quadratic normal CDF")
    rre_power: float = Field(1, ge=0.1, le=10, description="rre steps by its error to this power")
    rescale_every: int = Field(0, ge=0, le=10**12, description="Events between rescalings, or 0")
    rescale_norm: float = Field(0.1, ge=1e-6, le=100, description="Mean norm after a rescaling")

    searched: ClassVar[tuple[str, ...]] = ("learning_rate", "negatives", "initial_size")

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        return PRESETS.get(given.get("objective", ""), {}) | given

    def changed(self) -> dict[str, Any]:
        usual = dict(type(self)(objective=self.objective)) | {"objective": "mse"}
        return {name: value for name, value in self if value != usual[name]}
