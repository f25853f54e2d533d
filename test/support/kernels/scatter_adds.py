"""Scatter-adds by equality matrices, in many spellings and with many mistakes."""

from dataclasses import dataclass

import numpy as np

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.analysis.samples import give_samples
from support.frontend import nisa, nl
from support.regions import Case

ASSUME = ("any-sum-order", "masked-is-zero")


class SampledCase(Case):
    def module(self):
        module = super().module()
        give_samples(nki.only_kernel(module), self.inputs.get)
        return module


def tile(shape, dtype=nl.float32, buffer=nl.sbuf):
    return nl.ndarray(shape, dtype, buffer)


def loaded(src, dtype=None):
    nisa.dma_copy(result := tile(src.shape, dtype or src.dtype), src)
    return result


def copied(src, dtype=nl.float32):
    nisa.tensor_copy(result := tile(src.shape, dtype), src)
    return result


def product(stationary, moving, **options):
    result = tile((stationary.shape[1], moving.shape[1]), buffer=nl.psum)
    nisa.nc_matmul(result, stationary, moving, **options)
    return result


def transposed(data):
    nisa.nc_transpose(result := tile(data.shape[::-1], data.dtype, nl.psum), data)
    return copied(result, data.dtype)


@dataclass
class Spelling:
    across: str = "dma"
    compare: str = "scalar"
    height: int = 128
    preloaded: bool = False
    computed: bool = False
    """The targets are halved and lowered, and the updates doubled on chip."""
    swapped: bool = False
    subtracts: tuple = ()
    """The numbers of the tiles that do."""
    skip: bool = False
    columns: tuple | None = None
    mistake: str | None = None

    def _across(self, targets, down, first):
        count = down.shape[0]
        if self.across == "dma":
            first = max(0, first - 1) if self.mistake == "other targets" else first
            return loaded(targets.ap([[0, count], [1, count]], offset=first))
        if self.across == "transpose":
            return transposed(copied(down.broadcast(1, count)))
        if self.across == "zeros":
            nisa.memset(spread := tile((count, count)), 0.0)
            nisa.tensor_scalar(spread, spread, nl.add, down)
            return transposed(spread)
        row = transposed(down)
        if self.across == "ones":
            nisa.memset(ones := tile((1, count)), 1.0)
            return copied(product(ones, row))
        result = tile((count, count))
        for top in range(0, count, 32):
            nisa.nc_stream_shuffle(result[top : min(top + 32, count)], row, [0] * 32)
        return result

    def _same(self, targets, column, first, dtype):
        count, down = column.shape[0], copied(column)
        if self.computed:
            half = 0.5 if self.mistake == "fractional targets" else 0
            nisa.tensor_scalar(down, down, nl.maximum, 3, op1=nl.subtract, operand1=3 - half)
            nisa.tensor_copy(column, down)
        across, same = self._across(targets, down, first), tile((count, count), dtype)
        operator = nl.less_equal if self.mistake == "ordering" else nl.equal
        if self.mistake == "rounded targets":
            across = copied(across, nl.bfloat16)
        if self.compare == "scalar":
            nisa.tensor_scalar(same, across, operator, down, reverse0=self.swapped)
        elif self.compare == "fused difference":
            nisa.tensor_scalar(same, across, nl.subtract, down, op1=operator, operand1=0)
        elif self.compare == "difference":
            gaps = tile(same.shape, nl.uint32 if self.mistake == "saturated gaps" else nl.float32)
            nisa.tensor_scalar(gaps, across, nl.subtract, down, reverse0=self.swapped)
            nisa.tensor_scalar(same, gaps, operator, 0)
        else:
            nisa.tensor_tensor(same, down.broadcast(1, count), across, operator)
        return same

    def apply(self, table, targets, updates, log=None):
        (total, width), height = updates.shape, self.height
        mode = nisa.oob_mode.skip if self.skip else nisa.oob_mode.error
        if self.preloaded:
            every = loaded(targets.ap([[1, height], [height, total // height]]))
        waiting = None
        for number, first in enumerate(range(0, total, height)):
            count = min(height, total - first)
            if self.preloaded and count == height:
                column = every[:, number : number + 1]
            else:
                column = loaded(targets.ap([[1, count], [1, 1]], offset=first))
            if column.dtype == nl.int16:
                column = copied(column, nl.int32)
            amounts = loaded(updates[first : first + count, :])
            if self.computed:
                nisa.tensor_scalar(column, column, nl.right_shift, 1)
                nisa.tensor_scalar(amounts, amounts, nl.multiply, 2.0)
            same = self._same(targets, column, first, amounts.dtype)
            if self.swapped:
                totals = transposed(copied(product(amounts, same)))
            else:
                totals = product(same, amounts)
            if self.mistake == "twice":
                nisa.nc_matmul(totals, same, amounts, accumulate=True)
            pattern, offset = [[width, count], [1, width]], (self.columns or (0,))[0]
            touched = table.ap(pattern, offset=offset, vector_offset=column, indirect_dim=0)
            nisa.dma_copy(rows := tile((count, width), table.dtype), touched, oob_mode=mode)
            if self.mistake == "rows are logged":
                nisa.dma_copy(log[first : first + count, :], rows)
            if self.mistake == "totals are logged":
                nisa.dma_copy(log[first : first + count, :], copied(totals))
            operator = nl.subtract if number in self.subtracts else nl.add
            nisa.tensor_tensor(rows, *(totals, rows)[:: 1 if self.swapped else -1], operator)
            if self.mistake == "targets change":
                nisa.memset(column, 0)
            if waiting is not None:
                nisa.dma_copy(*waiting)
            if self.mistake == "late scatter" and first + count < total:
                waiting = touched, rows
                continue
            name = f"scatter{number}" if self.mistake == "named" else None
            nisa.dma_copy(touched, rows, oob_mode=mode, name=name)
            if self.mistake == "table is logged" and number == 1:
                nisa.dma_copy(log[:4, :], loaded(table[:4, :]))

    def case(self, table, targets, updates, assume=ASSUME):
        def kernel(table, targets, updates):
            if self.mistake is None or "logged" not in self.mistake:
                self.apply(table, targets, updates)
                return table
            self.apply(table, targets, updates, log := tile(updates.shape, buffer=nl.shared_hbm))
            return table, log

        inputs = {"table": table, "targets": targets, "updates": updates}
        return SampledCase(kernel, inputs, assume=assume)


def whole_numbers(rows=700, width=1, count=300, seed=0, table_width=None):
    """A table, targets and updates whose sums are the same in any order."""
    rng = np.random.default_rng(seed)
    return (
        rng.integers(-9, 9, (rows, table_width or width)).astype(np.float32),
        rng.choice(np.append(rng.integers(0, rows, count // 3), [0, rows - 1]), count).astype("i4"),
        rng.integers(-9, 9, (count, width)).astype(np.float32),
    )
