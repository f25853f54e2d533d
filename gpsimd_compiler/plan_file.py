"""`plan.json` as a file: its version, its schema, and reading and writing it. Needs no xDSL."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from gpsimd_compiler.diagnostics import InputError, SourceLine

FORMAT_VERSION = 1
GENERATOR = "gpsimd-compiler"
PLAN = "plan.json"
SCHEMA = Path(__file__).with_name("plan.schema.json")

Json = dict[str, Any]

_COLUMNS = 100


@dataclass(frozen=True)
class Plan:
    data: Json

    @property
    def text(self) -> str:
        return _laid_out(self.data, "", 0) + "\n"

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


def _laid_out(value: Any, indent: str, column: int) -> str:
    """JSON that is spread over lines only where it does not fit on one."""
    text, inner = json.dumps(value, allow_nan=False), indent + "  "
    if column + len(text) < _COLUMNS or text[0] not in "[{":
        return text
    if text[0] == "{":
        items = [(f"{inner}{json.dumps(str(key))}: ", item) for key, item in value.items()]
    else:
        items = [(inner, item) for item in value]
    lines = ",\n".join(start + _laid_out(item, inner, len(start)) for start, item in items)
    return f"{text[0]}\n{lines}\n{indent}{text[-1]}"


def _schema_error(data: Any) -> str | None:
    import jsonschema  # Slow to import, and only needed for reading.

    try:
        jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text())).validate(data)
    except jsonschema.ValidationError as error:
        return f"at {error.json_path}, {error.message[:200]}"
    return None
