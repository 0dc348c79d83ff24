"""Reads the declarations that annotate a struct's fields, and makes input structs from them."""

from collections.abc import Iterable
from typing import Annotated, Any, TypeVar, get_type_hints

from msgspec import Meta, Struct, defstruct

Declaration = TypeVar("Declaration")


def declared(struct: type[Struct], kind: type[Declaration]) -> dict[str, Declaration]:
    """The declaration of each field that has one, by the field's name."""
    return {
        name: annotation
        for name, hint in get_type_hints(struct, include_extras=True).items()
        for annotation in getattr(hint, "__metadata__", ())
        if isinstance(annotation, kind)
    }


def input_struct(name: str, fields: Iterable[tuple[str, Any, str, Any]], **options: Any) -> Any:
    """A struct that checks JSON and describes it, from names, types, descriptions and defaults."""
    described = [
        (field, Annotated[given, Meta(description=description)], default)
        for field, given, description, default in fields
    ]
    return defstruct(name, described, gc=False, **options)
