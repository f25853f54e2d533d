"""Kernels that count keys, put together from interchangeable spellings of each step."""

from itertools import pairwise

import numpy as np

from support.frontend import nisa, nl
from support.regions import Case, stored


def tile(rows, columns, dtype=nl.float32, value=None, buffer=nl.sbuf):
    made = nl.ndarray((rows, columns), dtype, buffer)
    if value is not None:
        nisa.memset(made, value)
    return made


def scalar(x, op0, operand0, op1=None, operand1=None, dtype=nl.float32):
    out = tile(*x.shape, dtype)
    nisa.tensor_scalar(out, x, op0, operand0, op1=op1, operand1=operand1)
    return out


def pair(a, op, b, dtype=nl.float32):
    nisa.tensor_tensor(out := tile(*a.shape, dtype), a, b, op)
    return out


def relu(x, scale=1.0, bias=None):
    nisa.activation(out := tile(*x.shape), nl.relu, x, scale=scale, bias=bias)
    return out


def reduced(x, op, dtype=nl.float32):
    nisa.tensor_reduce(out := tile(x.shape[0], 1, dtype), op, x, axis=(1,))
    return out


def copied(x, dtype=nl.float32):
    nisa.tensor_copy(out := tile(*x.shape, dtype), x)
    return out


# Whether each key is from `low` up to `high`.


def compared(keys, low, high):
    return pair(scalar(keys, nl.greater_equal, low), nl.multiply, scalar(keys, nl.less, high))


def fenced(keys, low, high, gain=1e6):
    depth = pair(relu(keys, bias=0.5 - low), nl.multiply, relu(keys, -1.0, high - 0.5))
    return scalar(depth, nl.multiply, gain, nl.minimum, 1.0)


def clamped(keys, low, high):
    return pair(scalar(keys, nl.maximum, low, nl.minimum, high - 1), nl.equal, keys)


def centred(keys, low, high):
    distance = scalar(keys, nl.subtract, (low + high - 1) / 2, nl.abs)
    return scalar(distance, nl.less, (high - low) / 2, dtype=nl.bfloat16)


def predicated(keys, low, high):
    inside = scalar(keys, nl.greater, low - 1)
    nisa.tensor_copy_predicated(inside, 0.0, scalar(keys, nl.greater, high - 1, dtype=nl.uint8))
    return inside


def bitwise(keys, low, high):
    sides = [
        scalar(keys, *test, dtype=nl.int32) for test in [(nl.less, high), (nl.greater, low - 1)]
    ]
    return pair(sides[0], nl.bitwise_and, sides[1], nl.int32)


def shifted(keys, low, high):
    shift = (high - low).bit_length() - 1
    return scalar(scalar(keys, nl.right_shift, shift, dtype=keys.dtype), nl.equal, low >> shift)


def divided(keys, low, high):
    width = high - low
    floor = scalar(keys, nl.multiply, 1 / width, nl.add, 0.5 / width - 0.5, nl.int32)
    return scalar(floor, nl.equal, low // width)


def subtracted(keys, low, high):
    offset = pair(keys, nl.subtract, tile(*keys.shape, nl.int32, low), nl.int32)
    return compared(offset, 0, high - low)


ANY_BINS = [compared, fenced, clamped, centred, predicated, bitwise]

# From those to one number for each row.


def each_key(flags):
    return reduced(flags, nl.add)


def each_key_fused(flags):
    total = tile(flags.shape[0], 1)
    nisa.tensor_scalar_reduce(tile(*flags.shape), flags, nl.multiply, 1.0, nl.add, total)
    return total


def by_maximum(flags):
    return reduced(flags, nl.maximum)


def by_or(flags):
    return reduced(flags, nl.logical_or)


def by_clamped_sum(flags):
    return scalar(reduced(flags, nl.add), nl.minimum, 1.0)


def by_not_all(flags):
    return scalar(reduced(scalar(flags, nl.equal, 0.0), nl.minimum), nl.less, 0.5)


def by_columns(flags):
    found = tile(flags.shape[0], 1, value=0.0)
    for column in range(flags.shape[1]):
        nisa.tensor_tensor(found, found, copied(flags[:, column : column + 1]), nl.maximum)
    return found


ROWS = [each_key, each_key_fused, by_maximum, by_or, by_clamped_sum, by_not_all, by_columns]

# From those to a count.


def transposed(column):
    nisa.nc_transpose(row := tile(1, column.shape[0], buffer=nl.psum), column)
    return reduced(row, nl.add)


def across_partitions(column):
    nisa.tensor_partition_reduce(total := tile(1, 1), nl.add, column)
    return total


def times_ones(column):
    nisa.nc_matmul(total := tile(1, 1, buffer=nl.psum), tile(*column.shape, value=1.0), column)
    return total


TOTALS = [transposed, across_partitions, times_ones]

# From the counts to the kernel's results.


def counts_only(sizes):
    return [sizes]


def inclusive(sizes):
    ends = tile(*sizes.shape)
    nisa.tensor_tensor_scan(ends, tile(*sizes.shape, value=1.0), sizes, 0.0, nl.multiply, nl.add)
    return [ends]


def exclusive(sizes):
    return [sizes, pair(inclusive(sizes)[0], nl.subtract, sizes)]


def running(sizes):
    starts = tile(1, sizes.shape[1] + 1, value=0.0)
    for n in range(sizes.shape[1]):
        nisa.tensor_tensor(
            starts[:, n + 1 : n + 2], starts[:, n : n + 1], sizes[:, n : n + 1], nl.add
        )
    return [copied(starts, nl.int32), sizes]


def used_further(sizes):
    return [scalar(each, nl.subtract, 3.5) for each in exclusive(sizes)]


def cumulative(sizes):
    nisa.tensor_scalar_cumulative(ends := tile(*sizes.shape), sizes, nl.multiply, nl.add, 1.0)
    return [ends, sizes]


ENDINGS = [counts_only, inclusive, exclusive, running, used_further, cumulative]


def even_bins(count, width, first=0):
    return list(pairwise(range(first, first + count * width + 1, width)))


def keys_around(bins, shape, dtype=np.int32, seed=0):
    """Mostly keys at the edges of bins, and some at the ends of their type."""
    limits, rng = np.iinfo(dtype), np.random.default_rng(seed)
    near = [edge + step for each in bins for edge in each for step in (-1, 0, 1)]
    far = [limits.min, limits.max, -1, 2**24 + 1]
    return rng.choice(np.clip([*near, *far], limits.min, limits.max), shape).astype(dtype)


def floats_around(bins, shape, seed=0):
    """The edges of bins, their neighbours, and every kind of float that is no ordinary number."""
    edges = np.unique(np.array(bins, np.float32))
    near = [np.nextafter(edges, np.float32(side)) for side in (-np.inf, np.inf)]
    odd = np.array([0.0, -0.0, 1e-45, -1e-45, np.inf, -np.inf, np.nan, -np.nan], np.float32)
    return np.random.default_rng(seed).choice(np.concatenate([edges, *near, odd]), shape)


def one_hot(x, bins, finish, as_column=False, height=16):
    """A column of ids, counted in PSUM by products with ones."""

    def kernel(x):
        totals = tile(*((bins, 1) if as_column else (1, bins)), buffer=nl.psum)
        for top in range(0, x.shape[0], height):
            nisa.iota(ids := tile(height, bins), [[1, bins]])
            hot = scalar(ids, nl.equal, copied(nl.load(x[top : top + height])))
            sides = [tile(height, 1, value=1.0), hot][:: -1 if as_column else 1]
            nisa.nc_matmul(totals, *sides, accumulate=top > 0)
        return stored(finish(totals))

    return Case(kernel, {"x": x})


def counting(
    x,
    bins,
    inside=compared,
    row=by_maximum,
    total=across_partitions,
    ending=exclusive,
    scale=3.0,
    prepare=lambda keys: keys,
    height=128,
):
    def kernel(x):
        tops = range(0, x.shape[0], height)
        tiles = [prepare(nl.load(x[top : min(top + height, x.shape[0])])) for top in tops]
        sizes = tile(1, len(bins), value=0.0)
        for keys in tiles:
            for n, (low, high) in enumerate(bins):
                size = sizes[:, n : n + 1]
                nisa.tensor_tensor(size, size, total(row(inside(keys, low, high))), nl.add)
        return tuple(map(stored, ending(scalar(sizes, nl.multiply, scale))))

    return Case(kernel, {"x": x})
