"""`buckets.json`, which says what sizes each output folder beside it was compiled for."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.json_files import Json, json_text, read_json, validated
from gpsimd_compiler.plan_file import GENERATOR

FORMAT_VERSION = 1
INDEX = "buckets.json"

_BUCKET: Json = {
    "type": "object",
    "required": ["sizes", "folder"],
    "properties": {
        "sizes": {"type": "object", "additionalProperties": {"type": "integer"}},
        "folder": {"type": "string", "pattern": "^[^/.][^/]*$"},
    },
}
_SCHEMA: Json = {
    "type": "object",
    "required": ["format_version", "generator", "buckets"],
    "properties": {
        "format_version": {"const": FORMAT_VERSION},
        "generator": {"const": GENERATOR},
        "buckets": {"type": "array", "minItems": 1, "items": _BUCKET},
    },
}


def sizes_text(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in sizes.items())


def folder_name(sizes: Mapping[str, int]) -> str:
    return "-".join(f"{name}_{value}" for name, value in sizes.items())


def index_text(buckets: Sequence[Mapping[str, int]]) -> str:
    entries = [{"sizes": dict(sizes), "folder": folder_name(sizes)} for sizes in buckets]
    index = {"format_version": FORMAT_VERSION, "generator": GENERATOR, "buckets": entries}
    return json_text(index) + "\n"


def bucket_folders(folder: Path) -> list[str]:
    path, what, fix = folder / INDEX, "an index of buckets", "compile the buckets again"
    index = validated(read_json(path, what, fix), _SCHEMA, FORMAT_VERSION, str(path), what, fix)
    return [bucket["folder"] for bucket in index["buckets"]]


def has_buckets(folder: Path) -> bool:
    """A folder with a kernel may hold a file of the user's with the index's name."""
    return os.path.isfile(folder / INDEX) and not os.path.exists(folder / "kernel.py")


def expect_no_buckets(folder: Path) -> None:
    if has_buckets(folder):
        names = bucket_folders(folder)
        raise InputError(
            f"expected one output folder, found a folder of buckets: {', '.join(names)}",
            where=SourceLine(str(folder)),
            fix=f"name one of them, such as {shlex.quote(str(folder / names[0]))}",
        )
