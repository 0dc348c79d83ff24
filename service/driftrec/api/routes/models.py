"""The named models, and the settings that the store keeps for all of them."""

from typing import Annotated

from fastapi import APIRouter, Request
from msgspec import UNSET, Meta, Struct, UnsetType, structs

from driftrec.api.answers import Answer
from driftrec.api.openapi import content, described
from driftrec.api.parsing import parse_object, path_id, read_body, service_of
from driftrec.api.routes.facts import OFFSET, Stored
from driftrec.engine.engine import Engine
from driftrec.engine.learners.build import parse_online_spec
from driftrec.errors import ConflictError, InputError
from driftrec.schema.event_types import DEFAULT_WEIGHTS, MAX_WEIGHT
from driftrec.schema.fields import DEFAULT_NAME, MAX_BATCH, MAX_MODELS, parse_model_name, parse_type
from driftrec.schema.models import ModelStatus
from driftrec.schema.ratings import FIVE_STARS, parse_scale
from driftrec.schema.records import RETENTION, BuildModel, Configure, DropModel

api = APIRouter(tags=["Models and settings"])
admin = APIRouter(tags=["Models and settings"])


class Models(Struct):
    models: list[ModelStatus]


class WantedModel(Struct, forbid_unknown_fields=True):
    spec: Annotated[str, Meta(max_length=1000, description="Such as mf or blend:factors=64")]


class CalledFor(ModelStatus, frozen=True):
    offset: str


_Scale = Annotated[list[float], Meta(min_length=2, max_length=2)]
_Weight = Annotated[float, Meta(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]


class SettingsChange(Struct, forbid_unknown_fields=True):
    """A setting that is left out keeps its value, and null restores its default."""

    event_weights: Annotated[
        Annotated[dict[str, _Weight], Meta(max_length=MAX_BATCH)] | UnsetType | None,
        Meta(description="Changes to the default weights, in place of any earlier ones"),
    ] = UNSET
    rating_scale: Annotated[
        _Scale | UnsetType | None, Meta(description="The lowest and the highest rating")
    ] = UNSET
    max_users: Annotated[int, Meta(ge=0, lt=2**31)] | UnsetType | None = UNSET
    idle_seconds: Annotated[float, Meta(ge=0)] | UnsetType | None = UNSET
    max_age_seconds: Annotated[float, Meta(ge=0)] | UnsetType | None = UNSET
    catalogue_only: Annotated[
        bool | UnsetType | None, Meta(description="Ids outside the catalogue are in no list")
    ] = UNSET


class SettingsInForce(Struct):
    event_weights: dict[str, float]
    rating_scale: _Scale
    max_users: int | None
    idle_seconds: float | None
    max_age_seconds: float | None
    catalogue_only: bool
    offset: str


_STATUS = {"name": "challenger", "spec": "mf", "state": "building", "progress": 0.0}
_STATUS |= dict.fromkeys(["serving", "online_ndcg", "error"])
_NAME = ("name", "challenger")
_IN_FORCE = content(
    SettingsInForce,
    {"event_weights": DEFAULT_WEIGHTS, "rating_scale": FIVE_STARS, "catalogue_only": False}
    | dict.fromkeys(RETENTION)
    | OFFSET,
)


@admin.get("/models", **described(content(Models, {"models": [_STATUS]})))
async def get_models(request: Request) -> Answer:
    """Each model with its state and its live NDCG, as this replica has them."""
    return Answer(Models((await service_of(request).read()).models.statuses()))


@admin.put(
    "/models/{name:path}",
    **described(
        content(CalledFor, _STATUS | OFFSET),
        path=_NAME,
        body=content(WantedModel, {"spec": "mf"}),
        errors=(409,),
    ),
)
async def put_model(request: Request) -> Answer:
    """Start to build a model from the stored events. One of that name answers until it is done."""
    service, name = service_of(request), parse_model_name(path_id(request, "name"))
    spec = str(parse_online_spec(parse_object(await read_body(request), WantedModel).spec))
    named = (await service.read()).models.named
    if name not in named and len(named) >= MAX_MODELS:
        raise InputError(f"a service holds up to {MAX_MODELS} models; delete one first")
    position = (await service.write(BuildModel(name, spec))).position
    if (model := (await service.read()).models.named.get(name)) is None:
        raise ConflictError(f"the model {name} has just been deleted")
    return Answer(structs.asdict(model.status(name)) | {"offset": str(position)})


@admin.delete(
    "/models/{name:path}",
    **described(content(Stored, OFFSET), path=("name", "retired"), errors=(409, 429)),
)
async def delete_model(request: Request) -> Answer:
    """Drop a model, and any build of it. A repeat is harmless."""
    if (name := parse_model_name(path_id(request, "name"))) == DEFAULT_NAME:
        raise ConflictError(f"the model {name} cannot be deleted, but a PUT can replace it")
    return Answer(Stored(str((await service_of(request).write(DropModel(name))).position)))


@api.get("/settings", **described(_IN_FORCE))
async def get_settings(request: Request) -> Answer:
    """The weights of event types, the rating scale, and retention."""
    service = service_of(request)
    return _in_force(await service.read(), str(service.replica.position))


@admin.put(
    "/settings",
    **described(_IN_FORCE, body=content(SettingsChange, {"event_weights": {"share": 2}})),
)
async def put_settings(request: Request) -> Answer:
    """New weights or a new scale build every model again. Retention drops data for good."""
    service, change = service_of(request), parse_object(await read_body(request), SettingsChange)
    weights, limits = change.event_weights, {name: getattr(change, name) for name in RETENTION}
    if weights is not UNSET:
        given = (weights or {}).items()
        weights = DEFAULT_WEIGHTS | {parse_type(name, "event_weights"): x for name, x in given}
    scale = change.rating_scale
    record = Configure(
        weights=weights,
        rating_scale=scale if scale is UNSET else parse_scale(scale or FIVE_STARS),
        catalogue_only=False if change.catalogue_only is None else change.catalogue_only,
    )
    record = structs.replace(record, **{name: None if x == 0 else x for name, x in limits.items()})
    position = (await service.write(record)).position
    return _in_force(await service.read(), str(position))


def _in_force(engine: Engine, offset: str) -> Answer:
    return Answer(engine.settings.described() | {"offset": offset})
