"""Reading and writing the JSON files that pass between the steps of a build."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, cast

from gpsimd_compiler.diagnostics import InputError, SourceLine

Json = dict[str, Any]

_COLUMNS = 100


def json_text(value: Any, indent: str = "", column: int = 0) -> str:
    """JSON that is spread over lines only where it does not fit on one."""
    text, inner = json.dumps(value, allow_nan=False), indent + "  "
    if column + len(text) < _COLUMNS or text[0] not in "[{":
        return text
    if text[0] == "{":
        items = [(f"{inner}{json.dumps(str(key))}: ", item) for key, item in value.items()]
    else:
        items = [(inner, item) for item in value]
    lines = ",\n".join(start + json_text(item, inner, len(start)) for start, item in items)
    return f"{text[0]}\n{lines}\n{indent}{text[-1]}"


def _unambiguous(pairs: list[tuple[str, Any]]) -> Json:
    """An edit that repeats a key would otherwise be dropped in silence."""
    data: Json = {}
    for key, value in pairs:
        if key in data:
            raise ValueError(f"found the key {key!r} twice")
        data[key] = value
    return data


def read_json(path: Path, what: str, fix: str) -> Any:
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_unambiguous)
    except OSError as error:
        message = f"expected {what}: {error.strerror}"
        raise InputError(message, where=SourceLine(str(path)), fix=fix) from error
    except (RecursionError, ValueError) as error:
        where = SourceLine(str(path), getattr(error, "lineno", None))
        raise InputError(f"expected {what} in JSON: {error}", where=where, fix=fix) from error


def validated(data: Any, schema: Json, version: int, name: str, what: str, fix: str) -> Json:
    """`data`, if it is of no later format than `version` and follows the schema."""
    import jsonschema  # Slow to import, and only needed for reading.

    found = cast(Json, data).get("format_version") if isinstance(data, dict) else None
    if isinstance(found, int) and found > version:
        raise InputError(
            f"expected {what} of format {version}, found format {found}",
            where=SourceLine(name),
            fix="upgrade gpsimd-compiler",
        )
    # JSON Schema counts 1.0 as an integer, which Python's indexing does not.
    base: Any = jsonschema.Draft202012Validator
    checker = base.TYPE_CHECKER.redefine("integer", _is_integer)
    validator = cast(Any, jsonschema).validators.extend(base, type_checker=checker)
    try:
        validator(schema).validate(data)
    except jsonschema.ValidationError as error:
        message = f"expected {what}, but at {error.json_path}, {error.message[:200]}"
        raise InputError(message, where=SourceLine(name), fix=fix) from None
    return cast(Json, data)


def _is_integer(_: object, value: object) -> bool:
    return type(value) is int
