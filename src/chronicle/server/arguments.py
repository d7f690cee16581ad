"""A tool's arguments: declared once as a Struct, offered as a flat schema, and read forgivingly."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, inspect

from chronicle.archive.filters import Filters, parse_filters
from chronicle.errors import UsageError
from chronicle.text.encoding import replace_surrogates

A = TypeVar("A", bound=Struct)

_JSON_TYPES: dict[type, str] = {
    inspect.StrType: "string",
    inspect.LiteralType: "string",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
    inspect.ListType: "array",
    inspect.DictType: "object",
    inspect.AnyType: "string",  # Objects and arrays are taken too, but a union would trouble some clients.
}
_LARGEST_NUMBER = 10**9


def doc(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


Client = Annotated[str, doc('A source or saved-chat folder; "default" is all.')]
Format = Annotated[Literal["text", "json"], doc("json is complete, but long.")]


class FilterArguments(Struct, kw_only=True):
    project: Annotated[str, doc('Path, remote or part of a name; "." is this one.')] = ""
    source: Annotated[list[str], doc("Apps, such as claude-code, codex, cursor.")] = []
    branch: Annotated[str, doc("Git branch.")] = ""
    file: Annotated[str, doc("Chats that read or changed this path.")] = ""
    since: Annotated[str, doc("2026-03-20, 7d, yesterday...")] = ""
    until: Annotated[str, doc("As since; included.")] = ""
    role: Annotated[str, doc("user, assistant or tool.")] = ""
    tag: Annotated[list[str], doc("Has all these tags.")] = []
    type: Annotated[str, doc("The chat's assigned type.")] = ""
    topic: Annotated[str, doc("A topic of knowledge_index.")] = ""
    host: Annotated[list[str], doc("Machines.")] = []
    client: Client = "default"

    def filters(self) -> Filters:
        return parse_filters(**{name: getattr(self, name) for name in FilterArguments.__struct_fields__})


def schema_of(arguments: type[Struct]) -> dict[str, Any]:
    """One plain type for each property, and no references: that is what every client accepts."""
    fields = sorted(_fields(arguments), key=lambda field: field.name in FilterArguments.__struct_fields__)
    schema: dict[str, Any] = {"type": "object", "properties": {field.name: _property(field) for field in fields}}
    if required := [field.name for field in fields if field.required]:
        schema["required"] = required
    return schema


def _fields(arguments: type[Struct]) -> tuple[inspect.Field, ...]:
    info = inspect.type_info(arguments)
    assert isinstance(info, inspect.StructType)
    return info.fields


def _property(field: inspect.Field) -> dict[str, Any]:
    assert isinstance(field.type, inspect.Metadata), f"{field.name} needs a description"
    described = _shape(field.type.type) | (field.type.extra_json_schema or {})
    below_minimum = isinstance(field.default, int) and field.default < described.get("minimum", field.default)
    if field.default is not msgspec.NODEFAULT and field.default is not None and not below_minimum:
        described["default"] = field.default
    if described.get("default") == "" and field.name != "query":
        del described["default"]
    return described


def _shape(kind: inspect.Type) -> dict[str, Any]:
    if isinstance(kind, inspect.UnionType):
        return _shape(next(each for each in kind.types if not isinstance(each, inspect.NoneType)))
    shape: dict[str, Any] = {"type": _JSON_TYPES[type(kind)]}
    if isinstance(kind, inspect.LiteralType):
        shape["enum"] = list(kind.values)
    elif isinstance(kind, inspect.ListType):
        shape["items"] = _shape(kind.item_type)
    elif isinstance(kind, inspect.IntType) and kind.ge is not None:
        shape["minimum"] = kind.ge
    return shape


def parse(arguments: type[A], schema: Mapping[str, Any], given: Mapping[str, Any]) -> A:
    """`given` holds known names only, and no nulls."""
    if missing := [name for name in schema.get("required", ()) if name not in given]:
        choices = schema["properties"][missing[0]].get("enum")
        raise UsageError(f"`{missing[0]}` is required." + (f" Use one of: {', '.join(choices)}." if choices else ""))
    values = {}
    for field in msgspec.structs.fields(arguments):
        if field.name in given:
            described = schema["properties"][field.name]
            try:
                value = _mended(given[field.name], described, takes_anything=_takes_anything(field.type))
                values[field.name] = msgspec.convert(value, field.type, strict=False)
            except (msgspec.ValidationError, RecursionError) as error:
                shown = repr(given[field.name])[:80]
                raise UsageError(f"`{field.name}` can't be {shown}. Use {_expectation(described)}.") from error
    return arguments(**values)


def _takes_anything(annotation: Any) -> bool:
    return getattr(annotation, "__origin__", None) is Any


def _mended(value: Any, described: Mapping[str, Any], takes_anything: bool = False) -> Any:
    """Models send a list as JSON text, one item for a list, a number for a string, or capitals in an enum."""
    kind = described["type"]
    if isinstance(value, str):
        value = replace_surrogates(value)
        if kind in ("array", "object") and value.lstrip().startswith(("[", "{")):
            with suppress(ValueError):  # Such as the pattern `[a-z]+`.
                parsed = json.loads(value)
                value = parsed if kind == "array" or isinstance(parsed, dict) else value
        elif "enum" in described:
            value = value.strip().lower().replace("-", "_")
    if kind == "array":
        items = value if isinstance(value, list) else [] if value == "" else [value]
        return [_mended(item, described["items"]) for item in items if item is not None]
    if isinstance(value, int | float) and not isinstance(value, bool) and not takes_anything:
        return str(value) if kind == "string" else max(-_LARGEST_NUMBER, min(value, _LARGEST_NUMBER))
    return value


def _expectation(described: Mapping[str, Any]) -> str:
    if "enum" in described:
        return f"one of: {', '.join(described['enum'])}"
    if described["type"] == "array":
        return f"a list, each {_expectation(described['items'])}"
    if "minimum" in described:
        return f"a whole number of at least {described['minimum']}"
    return {"integer": "a whole number", "boolean": "true or false", "object": "an object"}.get(
        described["type"], f"a {described['type']}"
    )
