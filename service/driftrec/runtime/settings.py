"""What an operator can set. Each field is also a variable: DRIFTREC_ and its name in capitals."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import UNSET
from pydantic import BeforeValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from driftrec.engine.learners.build import parse_online_spec
from driftrec.errors import InputError
from driftrec.options import EventWeights
from driftrec.schema.event_types import DEFAULT_WEIGHTS
from driftrec.schema.ratings import Scale, parse_scale
from driftrec.schema.records import RETENTION, Configure


def _split(value: Any) -> Any:
    return re.findall(r"[^,\s]+", value) if isinstance(value, str) else value


def _own_port(value: Any) -> Any:
    """Kubernetes sets DRIFTREC_PORT=tcp://... in every pod, if a Service has our name."""
    if str(value).startswith("tcp://"):
        raise PydanticUseDefault
    return value


def _scale(value: Any) -> Scale | None:
    return None if value is None else parse_scale(value, "DRIFTREC_RATING_SCALE")


_SHORTEST_SECRET = 32  # every token is a sample against which a secret can be guessed
Keys = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="DRIFTREC_", env_ignore_empty=True, allow_inf_nan=False
    )

    host: str = "127.0.0.1"
    port: Annotated[int, BeforeValidator(_own_port)] = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=1, le=256)
    api_key: Keys = []
    admin_key: Keys = []
    token_secret: Keys = []
    cors_origins: Annotated[list[str], NoDecode, BeforeValidator(_split)] = []
    no_auth: bool = False
    allowed_hosts: Annotated[set[str], NoDecode, BeforeValidator(_split)] = set()

    data_dir: Path = Path("driftrec-data")
    redis_url: SecretStr | None = None
    redis_prefix: str = Field(default="driftrec", min_length=1)
    snapshot_interval: float = Field(default=300, gt=0)
    skip_entries: Annotated[set[int], NoDecode, BeforeValidator(_split)] = set()
    users_in_memory: int | None = Field(default=None, ge=1, lt=2**31)
    skip_lost_users: bool = False

    # The store remembers these, so None means "as before".
    model: str | None = None
    event_weights: Annotated[EventWeights | None, NoDecode] = None
    rating_scale: Annotated[Scale | None, NoDecode, BeforeValidator(_scale)] = None
    max_users: int | None = Field(default=None, ge=0, lt=2**31)
    idle_seconds: float | None = Field(default=None, ge=0)
    max_age_seconds: float | None = Field(default=None, ge=0)

    max_replays: int = Field(default=2, ge=1)
    max_upload_bytes: int = Field(default=2 << 30, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.model is not None:
            parse_online_spec(self.model)
        if any(len(secret.get_secret_value()) < _SHORTEST_SECRET for secret in self.token_secret):
            raise InputError(f"DRIFTREC_TOKEN_SECRET needs {_SHORTEST_SECRET} characters or more")
        self.cors_origins = [origin.rstrip("/").lower() for origin in self.cors_origins]
        for origin in self.cors_origins:
            if not re.fullmatch(r"\*|https?://[^/*]+", origin):
                raise InputError(
                    f"DRIFTREC_CORS_ORIGINS takes sites like https://shop.example, not {origin!r}"
                )
        if self.workers > 1 and not self.redis_url:
            raise InputError("--workers needs --redis-url: the embedded store serves one process")
        if not (is_loopback(self.host) or self.api_key or self.admin_key or self.no_auth):
            raise InputError(
                f"listening on {self.host} would let anyone in: set DRIFTREC_API_KEY and "
                "DRIFTREC_ADMIN_KEY, or pass --no-auth"
            )
        return self

    def configure(self) -> Configure:
        """Those of the settings that the store keeps, as far as they are given."""
        weights, limits = (
            self.event_weights,
            self.model_dump(include=set(RETENTION), exclude_none=True),
        )
        return Configure(
            spec=UNSET if self.model is None else str(parse_online_spec(self.model)),
            weights=UNSET if weights is None else DEFAULT_WEIGHTS | weights,
            rating_scale=self.rating_scale or UNSET,
            **{name: limit or None for name, limit in limits.items()},
            catalogue_only=UNSET,
        )

    def as_stored(self) -> Self:
        """The same, but that it asks for no change to what the store keeps."""
        kept = ("model", "event_weights", "rating_scale", *RETENTION)
        return self.model_copy(update=dict.fromkeys(kept))


def load_settings(**flags: Any) -> Settings:
    """The flags that are given, and for the rest the environment."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]  # its input is left out, since that may be a secret
        name, *inside = map(str, first["loc"])
        where = " ".join([f"DRIFTREC_{name.upper()}", *inside])
        raise InputError(f"{where}: {first['msg']}") from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
