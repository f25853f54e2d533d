"""What compiling and simulating give back. Each shows itself in a terminal and in a notebook."""

from __future__ import annotations

import html
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

from gpsimd_compiler.target import TRN3

Level = Literal["interpreter", "host", "xtensa"]
"""What ran: the IR on NumPy, the C++ compiled natively, or the C++ on the Xtensa simulator."""


@dataclass(frozen=True)
class ModelledTime:
    """Microseconds from a model, never from a device."""

    before: float
    after: float

    def __str__(self) -> str:
        return f"{self.before:.1f} -> {self.after:.1f}"


@dataclass(frozen=True)
class Site:
    """A call: a region that became one, or one that the kernel already had."""

    operator: str
    source: str
    instructions_replaced: int
    modelled_us: ModelledTime | None
    """None only for a hand-written call."""
    assumptions: tuple[str, ...]
    found: str | None = None
    """What the instructions compute."""
    innermost_source: str | None = None
    """The lines of helper functions that issue some. `source` is in the kernel's own body."""
    hand_written: bool = False
    """Then it replaces nothing."""


@dataclass(frozen=True)
class Declined:
    """Instructions that stay as they were."""

    source: str
    reason: str
    instructions: int
    flag: str | None = None
    """What would remove this objection."""
    modelled_us: ModelledTime | None = None
    """As they are, and as a call, if it came to pricing."""
    found: str | None = None
    innermost_source: str | None = None


@dataclass(frozen=True)
class MergedDmas:
    """Small DMAs of the original kernel, whose work fewer DMAs now do."""

    source: str
    innermost_source: str | None
    kind: Literal["gathers", "loads"]
    before: int
    after: int


@dataclass(frozen=True)
class Chain:
    """Small instructions of the original kernel, each of which reads the result of the last."""

    source: str
    innermost_source: str | None
    instructions: int
    engines: Mapping[str, int]
    """How many of them each engine runs, and how many are DMAs."""
    modelled_us: float
    """Of one run, if it had the machine to itself."""
    runs: float
    """How often loops repeat it, unrolled or not."""


@dataclass(frozen=True)
class Compilation:
    sites: tuple[Site, ...]
    declined: tuple[Declined, ...]
    assumptions: tuple[str, ...]
    """Those that the sites rely on."""
    verified_on: tuple[str, ...]
    modelled_us: ModelledTime
    """For the whole kernel."""
    warnings: tuple[str, ...]
    files: Mapping[str, bytes] = field(repr=False)
    """The output folder, by relative path."""
    target: str = TRN3.name
    """The machine that the times are modelled for."""
    busy_us: Mapping[str, ModelledTime] = field(default_factory=dict[str, ModelledTime], repr=False)
    """How long each engine has work in flight."""
    chains: tuple[Chain, ...] = field(default=(), repr=False)
    """The slowest few."""
    merged_dmas: tuple[MergedDmas, ...] = field(default=(), repr=False)

    @property
    def cpp(self) -> str:
        return self.files["op.cpp"].decode()

    @property
    def plan(self) -> dict[str, Any]:
        return json.loads(self.files["plan.json"])

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the output folder, whole or not at all. Only an earlier one is ever replaced."""
        from gpsimd_compiler.driver.folder import write_folder

        write_folder(Path(folder), self.files)

    def simulate(
        self, inputs: Mapping[str, object] | None = None, *, on: Level = "host", seed: int = 0
    ) -> Simulation:
        """Runs the emitted files. `inputs` override those that `seed` gives."""
        from gpsimd_compiler.api import simulate

        return simulate(self, inputs, on=on, seed=seed)

    def to_json(self) -> dict[str, Any]:
        return {
            "sites": [asdict(site) for site in self.sites],
            "declined": [asdict(declined) for declined in self.declined],
            "assumptions": list(self.assumptions),
            "verified_on": list(self.verified_on),
            "modelled_us": asdict(self.modelled_us),
            "target": self.target,
            "busy_us": {engine: asdict(time) for engine, time in self.busy_us.items()},
            "chains": [asdict(chain) for chain in self.chains],
            "merged_dmas": [asdict(merged) for merged in self.merged_dmas],
            "warnings": list(self.warnings),
        }

    def _repr_html_(self) -> str:
        from gpsimd_compiler.report import COLUMNS, decisions, summary

        code = f"<details><summary>op.cpp</summary><pre>{html.escape(self.cpp)}</pre></details>"
        notes = _paragraphs([*summary(self), *self.warnings])
        return _table(COLUMNS, decisions(self)) + notes + (code if self.sites else "")


@dataclass(frozen=True, eq=False)
class Simulation:
    on: Level | Literal["device"]
    outputs: list[NDArray[Any]] = field(repr=False)
    written: dict[str, NDArray[Any]] = field(repr=False)
    """The arguments that the kernel may write in place, as it left them."""
    matches_reference: bool | None
    """None without a reference, or if no result was evaluated."""
    mismatch: str | None
    instructions: int | None
    """On xtensa: what all cores executed in all calls, not counting spins."""
    warnings: tuple[str, ...]
    modelled_cycles: int | None = None
    """On xtensa: those of the operators, over all calls."""
    uncompared: str = field(default="there is no reference to compare with", repr=False)
    """Why `matches_reference` is None, if it is."""

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """Everything by name, as in a `.npz` file."""
        return {f"output_{n}": output for n, output in enumerate(self.outputs)} | self.written

    def to_json(self) -> dict[str, Any]:
        counted = {"instructions": self.instructions} if self.instructions is not None else {}
        if self.modelled_cycles is not None:
            counted["modelled_cycles"] = self.modelled_cycles
        return {
            "on": self.on,
            "matches_reference": self.matches_reference,
            **counted,
            "mismatch": self.mismatch,
            "warnings": list(self.warnings),
        }

    def _repr_html_(self) -> str:
        from gpsimd_compiler.report import verdict

        rows = [(name, f"{array.dtype}{list(array.shape)}") for name, array in self.arrays.items()]
        return _table(("Result", "Type"), rows) + _paragraphs([verdict(self), *self.warnings])


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        inner = (f'<{tag} style="text-align: left">{html.escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(inner)}</tr>"

    return f"<table>{line('th', columns)}{''.join(line('td', row) for row in rows)}</table>"


def _paragraphs(lines: Iterable[str]) -> str:
    return "".join(f"<p>{html.escape(line)}</p>" for line in lines)
