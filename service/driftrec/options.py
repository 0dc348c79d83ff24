"""Options from a command line or a Python call, checked against their pydantic model."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from driftrec.errors import InputError
from driftrec.schema.event_types import MAX_WEIGHT
from driftrec.schema.fields import parse_type

Options = TypeVar("Options", bound=BaseModel)


def _parse_weights(value: Any) -> Any:
    """Read a mapping, the same as a JSON object, or `purchase=5,view=0.5`."""
    if isinstance(value, str):
        pairs = (pair.partition("=")[::2] for pair in value.split(",") if pair.strip())
        value = msgspec.json.decode(value) if value.lstrip().startswith("{") else dict(pairs)
    if not isinstance(value, Mapping):
        return value
    return {parse_type(str(name), "an event type"): weight for name, weight in value.items()}


Weight = Annotated[float, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]
EventWeights = Annotated[dict[str, Weight], BeforeValidator(_parse_weights)]


def parse_options(model: type[Options], given: Mapping[str, Any]) -> Options:
    """None stands for an option's default."""
    try:
        return model(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        problem = "no such option" if first["type"] == "extra_forbidden" else first["msg"]
        raise InputError(f"{name}: {problem}" if name else problem, field=name or None) from None
