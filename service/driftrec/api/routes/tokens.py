"""Issuing browser tokens."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Request
from msgspec import Meta, Struct

from driftrec import host_clock
from driftrec.api.answers import Answer
from driftrec.api.openapi import content, described
from driftrec.api.parsing import parse_object, read_body, service_of
from driftrec.api.tokens import MAX_SECONDS, Tokens
from driftrec.schema.fields import Id, parse_id
from driftrec.schema.records import TokenSecret

api = APIRouter(tags=["Browsers"])


class WantedToken(Struct, forbid_unknown_fields=True):
    user: Id
    seconds: Annotated[int, Meta(ge=1, le=MAX_SECONDS, description="How long it lasts")] = 3600


class Token(Struct):
    token: str
    expires: int


@api.post("/tokens", **described(content(Token), body=content(WantedToken, {"user": "u1"})))
async def post_token(request: Request) -> Answer:
    """A token for a page. It opens that user's events and lists, `/similar` and `/trending`."""
    service, wanted = service_of(request), parse_object(await read_body(request), WantedToken)
    user, tokens = parse_id(wanted.user, "user"), request.scope["tokens"]
    assert isinstance(tokens, Tokens)
    await service.read()
    if not tokens.secrets:
        await service.write(TokenSecret(secrets.token_urlsafe(32)))
    expires = int(host_clock.now() + 0.999) + wanted.seconds
    return Answer(Token(tokens.issue(user, expires), expires))
