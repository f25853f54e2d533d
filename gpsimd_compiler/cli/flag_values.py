"""Reads the text after `--range` and `--bucket`."""

from __future__ import annotations

from gpsimd_compiler.diagnostics import InputError


def parse_range(text: str) -> tuple[float, float]:
    def number(bound: str) -> float:
        try:
            return int(bound, 0)
        except ValueError:
            return float(bound)

    try:
        low, high = map(number, text.split(":"))
    except ValueError:
        raise InputError(f"expected ARG=LO:HI after --range, found the range '{text}'") from None
    return low, high


def parse_buckets(texts: list[str]) -> dict[str, list[int]]:
    buckets: dict[str, list[int]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        try:
            buckets.setdefault(name.strip(), []).extend(map(int, values.split(",")))
        except ValueError:
            raise InputError(
                f"expected a size and whole numbers after --bucket, found '{text}'",
                fix="write, for example, --bucket rows=64,128,256",
            ) from None
    return buckets
