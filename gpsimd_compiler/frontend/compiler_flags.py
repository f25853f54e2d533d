"""The flags in `CFLAGS` that name a path."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

FORCED_INCLUDE = "-include"
_SEARCHING = ("-I", "-iquote", "-isystem")


class Flag(NamedTuple):
    option: str
    path: str | None = None

    def words(self, path: object) -> list[str]:
        """The flag, for another path."""
        return [f"-I{path}"] if self.option == "-I" else [self.option, str(path)]


def parse_flags(words: Sequence[str]) -> Iterator[Flag]:
    rest = iter(words)
    for word in rest:
        joined = next((option for option in _SEARCHING if word.startswith(option)), None)
        if word in (*_SEARCHING, FORCED_INCLUDE):
            yield Flag(word, next(rest, None))
        elif joined is not None:
            yield Flag(joined, word.removeprefix(joined))
        else:
            yield Flag(word)
