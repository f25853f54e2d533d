"""Masked table gathers in many spellings."""

from dataclasses import dataclass

import numpy as np

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.driver.comparison import rewrite_difference
from gpsimd_compiler.passes.analysis.samples import give_samples
from gpsimd_compiler.sim.interpreter import Interpreter
from gpsimd_compiler.sim.ir import call_handler
from support.frontend import nisa, nl
from support.regions import Case, Offloaded

TABLE_ROWS = 50


def like(tile, dtype=None):
    return nl.ndarray(tile.shape, dtype or tile.dtype, nl.sbuf)


def loaded(source):
    nisa.dma_copy(tile := like(source), source)
    return tile


def cast(tile, dtype):
    nisa.tensor_copy(result := like(tile, dtype), tile)
    return result


def filled(tile, value=0):
    nisa.memset(tile, value)
    return tile


def spread(column, width):
    return column.broadcast(1, width)


def located(ids, rows):
    """The clamped ids, and a float32 mask of those that were inside."""
    safe, owned = like(ids), like(ids, nl.float32)
    nisa.tensor_scalar(safe, ids, nl.maximum, 0, op1=nl.minimum, operand1=rows - 1)
    nisa.tensor_tensor(owned, safe, ids, nl.equal)
    return safe, owned


def fetch(table, index, dst=None, **options):
    count, width = index.shape[0], table.shape[1]
    dst = nl.ndarray((count, width), table.dtype, nl.sbuf) if dst is None else dst
    nisa.dma_copy(dst, table.ap([[width, count], [1, width]], vector_offset=index), **options)
    return dst


# Each spelling writes the masked rows to `dst`.
def by_scalar(dst, table, raw, safe, owned):
    nisa.tensor_scalar(dst, fetch(table, safe), nl.multiply, owned)


def in_place(dst, table, raw, safe, owned):
    nisa.tensor_scalar(dst, fetch(table, safe, dst), nl.multiply, owned, reverse0=True)


def mask_first(dst, table, raw, safe, owned):
    mask = spread(cast(owned, nl.bfloat16), table.shape[1])
    nisa.tensor_tensor(dst, mask, fetch(table, safe), nl.multiply)


def by_full_mask(dst, table, raw, safe, owned):
    mask = cast(spread(owned, table.shape[1]), nl.float32)
    nisa.tensor_tensor(dst, cast(fetch(table, safe), nl.float32), mask, nl.multiply)


def by_scale(dst, table, raw, safe, owned):
    nisa.activation(dst, nl.copy, fetch(table, safe), scale=owned)


def by_two_masks(dst, table, raw, safe, owned):
    nisa.tensor_scalar(is_late := like(owned), safe, nl.greater, 9)
    rows = fetch(table, safe)
    nisa.tensor_scalar(dst, rows, nl.multiply, owned, op1=nl.multiply, operand1=is_late)


def by_predicate(dst, table, raw, safe, owned):
    keep = spread(cast(owned, nl.uint8), table.shape[1])
    nisa.tensor_copy_predicated(filled(dst), cast(fetch(table, safe), dst.dtype), keep)


def by_clearing(dst, table, raw, safe, owned):
    keep = spread(cast(owned, nl.uint16), table.shape[1])
    nisa.tensor_copy_predicated(fetch(table, safe, dst), 0, keep, reverse_pred=True)


def by_selecting(dst, table, raw, safe, owned):
    keep = spread(cast(owned, nl.uint8), table.shape[1])
    nisa.select_reduce(dst, keep, cast(fetch(table, safe), nl.float32), 0.0)


def by_skipping(dst, table, raw, safe, owned):
    fetch(table, raw, filled(dst), oob_mode=nisa.oob_mode.skip)


def unclamped(dst, table, raw, safe, owned):
    nisa.tensor_scalar(is_late := like(owned), raw, nl.greater, 40)
    by_predicate(dst, table, raw, raw, is_late)


PRODUCTS = [by_scalar, in_place, mask_first, by_full_mask, by_scale, by_two_masks]
EXACT = [by_predicate, by_clearing, by_selecting, by_skipping]


@dataclass
class Gather:
    spelling: object = by_predicate
    dtype: object = None
    """Of the output, if not that of the table."""
    is_wide: bool = False
    height: int = 128
    spare: int = 0
    """Columns at the start of each row of the output that are left alone."""

    def into(self, out, ids, table):
        (tokens, columns), width = ids.shape, table.shape[1]
        for top in range(0, tokens, self.height):
            here = nl.ds(top, count := min(self.height, tokens - top))
            raw = loaded(ids[here, :])
            safe, owned = located(raw, table.shape[0])
            wide = nl.ndarray((count, columns * width), out.dtype, nl.sbuf)
            for column in range(columns):
                this, part = nl.ds(column, 1), wide[:, nl.ds(column * width, width)]
                self.spelling(part, table, raw[:, this], safe[:, this], owned[:, this])
                if not self.is_wide:
                    nisa.dma_copy(out[here, nl.ds(self.spare + column * width, width)], part)
            if self.is_wide:
                nisa.dma_copy(out[here, self.spare :], wide)
        return out

    def __call__(self, ids, table):
        shape = (ids.shape[0], self.spare + ids.shape[1] * table.shape[1])
        return self.into(nl.ndarray(shape, self.dtype or table.dtype, nl.shared_hbm), ids, table)

    @property
    def kernel(self):
        def kernel(ids, table):
            return self(ids, table)

        return kernel


def inputs_for(tokens=40, columns=5, width=8, dtype="bfloat16", rate=0.2, seed=0):
    rng, shape = np.random.default_rng(seed), (tokens, columns)
    misses = rng.choice([-1, TABLE_ROWS, 77_777, 99 - 2**31, 2**31 - 1], shape)
    ids = np.where(rng.random(shape) < rate, rng.integers(0, TABLE_ROWS, shape), misses)
    table = rng.uniform(-100, 100, (TABLE_ROWS, width))
    if "int" not in dtype:
        table.flat[::7] = rng.choice([np.nan, np.inf, -0.0], len(table.flat[::7]))
    return {
        "ids": ids.astype(np.int32),
        "table": table.astype(np.int64 if "int" in dtype else "f4").astype(dtype),
    }


class _SampledCase(Case):
    def module(self):
        module = super().module()
        give_samples(nki.only_kernel(module), self.inputs.get)
        return module


class Compacted(Offloaded):
    """A kernel whose proposals have seen its inputs."""

    def __init__(self, function, inputs, offload="always", last="select-idioms", **promises):
        super().__init__(_SampledCase(function, inputs, **promises), offload, last)
        self.loops = [op for op in self.kernel.body.ops if isinstance(op, nki.LoopOp)]
        self.premises = {premise for call in self.calls for premise in call.premises}

    def check_results(self, handler=None, module=None):
        """Bits, except for the payloads of NaNs and for what an assumption in use excuses."""
        if not isinstance(self.expected, dict):
            return super().check_results(handler, module)
        return self.check_on(self.case.inputs, handler, module)

    def check_on(self, inputs, handler=None, module=None):
        module = module or self.module
        before = Interpreter(nki.only_kernel(self.case.module())).run(inputs)
        after = Interpreter(nki.only_kernel(module)).run(
            inputs, handler or call_handler(module), strict_calls=True
        )
        assumed = [premise.removeprefix("--assume ") for premise in self.premises]
        assert any(result.defined.any() for result in (*before.outputs, *before.written.values()))
        assert rewrite_difference(after, before, assumed) is None
        return self
