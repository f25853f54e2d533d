"""`nki.collectives`: instructions that exchange data with other ranks."""

from __future__ import annotations

from collections.abc import Mapping

from gpsimd_compiler.frontend.isa import recording_functions
from gpsimd_compiler.frontend.replica_groups import ReplicaGroup

EXPORTS: Mapping[str, object] = {
    **recording_functions("nki.collectives"),
    "ReplicaGroup": ReplicaGroup,
}
