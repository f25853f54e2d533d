"""Our dialects, passes and emitters, as xDSL finds them through the `xdsl.universe` entry point.

Each is imported on first use, so that other tools built on xDSL start no slower.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from xdsl.universe import Universe


def _lazy(package: str, paths: dict[str, str]) -> dict[str, Callable[[], Any]]:
    def loader(path: str) -> Callable[[], Any]:
        module, name = path.split(":")
        return lambda: getattr(import_module(f"gpsimd_compiler.{package}.{module}"), name)

    return {key: loader(path) for key, path in paths.items()}


_PASSES = (
    "mark-hazards",
    "raise-compactions",
    "raise-sorts",
    "raise-scatter-adds",
    "raise-histograms",
    "raise-accumulations",
    "select-idioms",
    "forward-scratch",
    "drop-unread-lanes",
    "find-regions",
    "lift-regions",
    "merge-regions",
    "simplify-regions",
    "raise-table-products",
    "raise-remainders",
    "raise-limbs",
    "expand-wide-arithmetic",
    "expand-float-masks",
    "order-ports",
    "chunk-wide-regions",
    "select-regions",
    "map-hbm",
    "insert-calls",
    "coalesce-tiles",
    "merge-copies",
    "join-loads",
    "stack-gathers",
    "absorb-gathers",
    "fuse-scans",
    "schedule-operators",
    "skip-clearing",
)

UNIVERSE = Universe(
    all_dialects=_lazy(
        "dialects",
        {"nki": "nki:NKI", "irregular": "irregular:IRREGULAR", "gpsimd": "gpsimd:GPSIMD"},
    ),
    all_passes=_lazy(
        "passes",
        {name: f"{name.replace('-', '_')}:{name.title().replace('-', '')}" for name in _PASSES},
    ),
    all_targets=_lazy(
        "lowering",
        {
            "nki": "nki_source:NkiSourceTarget",
            "gpsimd-cpp": "cpp:CppTarget",
            "gpsimd-plan": "plan:PlanTarget",
        },
    ),
)
