"""`plan.json` as a file: its version, its schema, and reading and writing it. Needs no xDSL."""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from gpsimd_compiler.diagnostics import InputError, SourceLine

FORMAT_VERSION = 1
GENERATOR = "gpsimd-compiler"
PLAN = "plan.json"
SCHEMA = Path(__file__).with_name("plan.schema.json")

Json = dict[str, Any]

_INNERMOST = re.compile(r'(?<=": )\[[^][{}"]*\]|(?<=^ {8})\{[^][{}]*\}', re.MULTILINE)
"""A list of numbers, or a marker: each reads best on one line."""


@dataclass(frozen=True)
class Plan:
    data: Json

    @property
    def text(self) -> str:
        spread = json.dumps(self.data, indent=2, allow_nan=False)
        return _INNERMOST.sub(_on_one_line, spread) + "\n"

    @property
    def frozen(self) -> dict[str, str]:
        """The SHA-256 of each frozen argument."""
        return self.data["frozen"]

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {
            name: (-math.inf if low is None else low, math.inf if high is None else high)
            for name, (low, high) in self.data["ranges"].items()
        }

    @staticmethod
    def read(path: Path) -> Plan:
        again = "compile the kernel again"
        try:
            data: object = json.loads(path.read_bytes())
        except OSError as error:
            message = f"expected the plan of an output folder: {error.strerror}"
            fix = "name a folder that `gpsimd compile` wrote, or a kernel file"
            raise InputError(message, where=SourceLine(str(path)), fix=fix) from error
        except (RecursionError, ValueError) as error:
            where = SourceLine(str(path), getattr(error, "lineno", None))
            raise InputError(f"expected JSON: {error}", where=where, fix=again) from error
        version = cast(Json, data).get("format_version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"expected a plan of format {FORMAT_VERSION}, found format {version}",
                where=SourceLine(str(path)),
                fix=f"upgrade {GENERATOR}",
            )
        if (problem := _schema_error(data)) is not None:
            raise InputError(f"not a valid plan: {problem}", where=SourceLine(str(path)), fix=again)
        return Plan(cast(Json, data))


def _on_one_line(match: re.Match[str]) -> str:
    try:
        return json.dumps(json.loads(match[0]))
    except ValueError:
        return match[0]


def _schema_error(data: Any) -> str | None:
    import jsonschema  # Slow to import, and only needed for reading.

    try:
        jsonschema.validate(data, json.loads(SCHEMA.read_text()))
    except jsonschema.ValidationError as error:
        return f"at {error.json_path}, {error.message[:200]}"
    return None
