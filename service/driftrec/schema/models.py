"""What the service says of a named model."""

from typing import Literal

from msgspec import Struct

ModelState = Literal["ready", "building", "failed"]


class ModelStatus(Struct, frozen=True):
    name: str
    spec: str
    state: ModelState
    progress: float
    serving: str | None  # the SPEC of the model that answers now
    online_ndcg: float | None
    error: str | None
