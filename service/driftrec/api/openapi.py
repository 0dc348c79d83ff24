"""Describes routes for OpenAPI, from the same msgspec types that parse and encode them."""

from collections.abc import Mapping
from typing import Any

import msgspec

from driftrec.api.answers import Answer

SCHEMAS: dict[str, Any] = {}  # what the descriptions refer to

_ERRORS = {
    401: "The key is missing or unknown",
    403: "The route needs the admin key, or the Host or Origin is foreign",
    404: "Nothing is stored under this id",
    409: "The request contradicts an earlier change, or names a model that has failed",
    413: "The body is too large",
    422: "The input is invalid, and nothing has changed",
    429: "Too much work is waiting; nothing has changed",
    503: "Try again after Retry-After. A write is perhaps stored, so keep its ids",
}


class Problem(msgspec.Struct):
    code: str
    message: str
    row: int | msgspec.UnsetType = msgspec.UNSET
    field: str | msgspec.UnsetType = msgspec.UNSET


class Refusal(msgspec.Struct):
    error: Problem


def content(
    shape: Any, example: Any = None, media_type: str = "application/json"
) -> dict[str, Any]:
    [schema], parts = msgspec.json.schema_components(
        [shape], ref_template="#/components/schemas/{name}"
    )
    SCHEMAS.update(parts)
    return {media_type: {"schema": schema, **({} if example is None else {"example": example})}}


def options_of(shape: type) -> dict[str, Any]:
    """The JSON schema of each field of a struct."""
    _, parts = msgspec.json.schema_components([shape])
    properties: dict[str, Any] = parts[shape.__name__]["properties"]
    return properties


def described(
    answer: dict[str, Any],
    *,
    path: tuple[str, str] | None = None,
    query: Mapping[str, Any] | None = None,
    body: dict[str, Any] | None = None,
    errors: tuple[int, ...] = (),
    keyed: bool = True,
) -> dict[str, Any]:
    """The arguments for a route's decorator. `path` is its parameter's name and an example."""
    parameters = [
        {
            "name": name,
            "in": "query",
            "description": schema.get("description", ""),
            "schema": schema,
        }
        for name, schema in (query or {}).items()
    ]
    if path:
        name, example = path
        schema = {"type": "string", "minLength": 1}
        parameters.insert(
            0, {"name": name, "in": "path", "required": True, "schema": schema, "example": example}
        )
    statuses = {*errors, 503}
    extra: dict[str, Any] = {"parameters": parameters}
    if parameters or body:
        statuses |= {422}
    if body:
        statuses |= {413, 429}
        extra["requestBody"] = {"required": True, "content": body}
    if keyed:
        statuses |= {401, 403}
        extra["security"] = [{"key": []}]
    extra["responses"] = {"200": {"description": "Done", "content": answer}} | {
        str(status): {"description": _ERRORS[status], "content": _REFUSAL}
        for status in sorted(statuses)
    }
    if parameters:
        extra["responses"]["400"] = {"description": "The URL is longer than 64 KiB"}
        extra["responses"]["431"] = {"description": "With the headers, it is longer than 128 KiB"}
    return {"openapi_extra": extra, "response_class": _Undescribed}


class _Undescribed(Answer):
    """Keeps FastAPI from adding a JSON answer of its own to each description."""

    media_type = None  # type: ignore[assignment]


_REFUSAL = content(Refusal)
