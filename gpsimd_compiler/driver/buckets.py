"""One kernel compiled for several sizes: a folder of output folders, and their index."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from gpsimd_compiler.bucket_index import INDEX, folder_name, index_text
from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.driver.folder import write_folder
from gpsimd_compiler.frontend.errors import describe
from gpsimd_compiler.frontend.values import plain
from gpsimd_compiler.results import Compilation


@dataclass(frozen=True)
class Bucket:
    sizes: Mapping[str, int]
    """Those that tell it from the others."""
    compilation: Compilation

    @property
    def folder(self) -> str:
        return folder_name(self.sizes)


@dataclass(frozen=True)
class Buckets:
    buckets: tuple[Bucket, ...]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes every output folder and the index, or else nothing."""
        files = {
            f"{bucket.folder}/{name}": contents
            for bucket in self.buckets
            for name, contents in bucket.compilation.files.items()
        }
        index = index_text([bucket.sizes for bucket in self.buckets])
        write_folder(Path(folder), files | {INDEX: index.encode()})

    def to_json(self) -> dict[str, Any]:
        entries = [
            {"sizes": dict(each.sizes), "folder": each.folder, **each.compilation.to_json()}
            for each in self.buckets
        ]
        return {"buckets": entries}


def combinations(buckets: Mapping[str, object], fixed: Iterable[str]) -> list[dict[str, int]]:
    """Each value of every size with each of the others, in the order given."""
    if not buckets:
        raise InputError("expected a size to make buckets of, found none")
    for name in buckets.keys() & set(fixed):
        raise InputError(
            f"expected '{name}' to have one value or buckets, found both", fix="drop one of the two"
        )
    lists = [_values(name, values) for name, values in buckets.items()]
    return [dict(zip(buckets, chosen, strict=True)) for chosen in itertools.product(*lists)]


def _values(name: object, values: object) -> list[int]:
    if not isinstance(name, str) or not name.isidentifier():
        raise InputError(f"expected the name of a size for buckets, found {describe(name)}")
    listed = [*map(plain, cast(Any, values))] if isinstance(values, Iterable) else []
    if not listed or any(type(value) is not int for value in listed):
        found = describe(cast(object, values))
        raise InputError(
            f"expected whole numbers as the buckets of '{name}', found {found}",
            fix=f"list them, as in --bucket {name}=64,128 or {{'{name}': [64, 128]}}",
        )
    return list(dict.fromkeys(cast(list[int], listed)))
