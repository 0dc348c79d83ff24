"""The registry of models, and the SPEC text that names one with its parameters."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from driftrec.errors import InputError
from driftrec.models.amf import AMF
from driftrec.models.base import Model, Params
from driftrec.models.batch.als import ALS, IALS
from driftrec.models.batch.knn import ITEM_KNN, USER_KNN
from driftrec.models.batch.lmf import LMF
from driftrec.models.batch.svd import SVD
from driftrec.models.blend import BLEND
from driftrec.models.habit import HABIT
from driftrec.models.mf import MF
from driftrec.models.omf import OMF
from driftrec.models.popular import POPULAR
from driftrec.models.trending import TRENDING

_FROM_RATINGS_OR_BATCHES = (OMF, ALS, SVD, USER_KNN, ITEM_KNN, IALS, LMF)
MODELS = {
    model.name: model
    for model in (BLEND, MF, AMF, POPULAR, TRENDING, HABIT, *_FROM_RATINGS_OR_BATCHES)
}
DEFAULT_MODEL = "blend"


@dataclass(frozen=True)
class Spec:
    model: Model
    params: Params

    @property
    def name(self) -> str:
        return self.model.name

    def new_state(self) -> Any:
        return self.model.new_state(self.params)

    def __str__(self) -> str:
        """The shortest text for this model, so that equal models have equal texts."""
        changed = self.params.changed()
        settings = ",".join(f"{key}={str(value).lower()}" for key, value in changed.items())
        return f"{self.name}:{settings}" if settings else self.name


def parse_spec(text: str) -> Spec:
    """Read `name` or `name:key=value,key=value`."""
    name, _, settings = (part.strip() for part in text.partition(":"))
    if name not in MODELS:
        raise InputError(
            f"unknown model {name!r}; the models are {', '.join(MODELS)}", field="model"
        )
    model = MODELS[name]
    given: dict[str, str] = {}
    for setting in filter(str.strip, settings.split(",")):
        key, _, value = (part.strip() for part in setting.partition("="))
        if key not in model.params.model_fields:
            valid = ", ".join(model.params.model_fields) or "none"
            raise InputError(f"{name} has no parameter {key!r}; it takes {valid}", field="model")
        if key in given:
            raise InputError(f"{name}: {key} is given twice", field="model")
        given[key] = value
    try:
        return Spec(model, model.params.model_validate(given))
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{key}={given.get(str(key))}: " for key in first["loc"][:1])
        raise InputError(f"{name}: {where}{first['msg']}", field="model") from None
