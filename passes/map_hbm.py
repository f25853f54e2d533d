from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE, HBM_TABLE_TYPE, mapped_tensors


@dataclass(frozen=True)
class MapHbm(ModulePass):
    """Adds the argument `gp_hbm`, in which the runner says where it has mapped tensors of HBM.

    Until a call that reads HBM is chosen, an `nki.alloc` marked `gp_hbm` stands for that argument.

    Preconditions: `select-idioms` has run, and the calls agree on the number of each tensor.

    Limits: a tensor keeps its number, and stays mapped, if only a withdrawn proposal read it.
    """

    name = "map-hbm"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            allocs = (each for each in kernel.body.ops if isinstance(each, nki.AllocOp))
            if not (stand_ins := [each for each in allocs if HBM_TABLE in each.attributes]):
                continue
            table, mapped = kernel.add_tensor(HBM_TABLE, HBM_TABLE_TYPE), mapped_tensors(kernel)
            for stand_in in stand_ins:
                stand_in.tensor.replace_all_uses_with(table)
                kernel.body.block.erase_op(stand_in)
            for call in kernel.body.ops:
                if isinstance(call, gpsimd.CallOp) and call.hbm:
                    call.hbm = mapped
