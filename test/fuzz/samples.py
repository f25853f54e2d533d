"""More inputs for a program, aimed at its constants and at the ends of its ranges.

Running a sample costs far less than compiling a program.
"""

import re
from functools import partial

import numpy as np

_STEPS = (0, 0, 0, 1, -1, 1, -1, 2, -2)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?![\w.])")
_MOST_FROZEN = 64
"""A larger frozen argument is a table, whose entries are not thresholds or moduli."""


def _constants(program):
    found = {float(number) for number in _NUMBER.findall(program.text)}
    for array in (program.inputs[name] for name in program.frozen):
        found.update(array.astype(np.float64).ravel().tolist() * (array.size <= _MOST_FROZEN))
    return np.array(sorted(each for each in found if 2 <= abs(each) <= 2**32) or [2.0])


def _at_ends(old, low, high, rng, rows):
    """In some rows all arguments are at the same end, as the extreme of a sum needs."""
    kind = np.resize(rows, len(old)).reshape(-1, *[1] * (old.ndim - 1))
    inward = rng.choice([0, 0, 0, 1, 2], old.shape)
    either = np.where(rng.random(old.shape) < 0.5, low + inward, high - inward)
    return np.choose(kind, [low, high, either, either, old])


def _near_constants(old, low, high, rng, constants):
    """Next to a constant, to a multiple of one, or to a run of ones."""
    first, second = rng.choice(constants, (2, *old.shape))
    powers = 2.0 ** rng.integers(0, int(max(-low, high, 1)).bit_length() + 1, (2, *old.shape))
    multiple = rng.uniform(low, high, old.shape) // first * first
    kinds = [first, -first, first - second, multiple, multiple, powers[0], powers[0] - powers[1]]
    new = np.choose(rng.integers(len(kinds), size=old.shape), kinds) + rng.choice(_STEPS, old.shape)
    return np.where((low <= new) & (new <= high), new, old)


def _shuffled(old, low, high, rng):
    """Which keeps distinct indices so. Sometimes all rows are one, so that all or none hit."""
    new = rng.permuted(old, axis=0)
    return np.broadcast_to(new[:1], old.shape) if rng.random() < 0.3 else new


def _varied(array, bounds, vary, rng):
    """Without a promised range, it keeps to that of its values, since they may be indices."""
    with np.errstate(all="ignore"):
        old = array.astype(np.float64)
        if not (finite := old[np.isfinite(old)]).size:
            return array
        low, high = map(float, bounds or (finite.min(), finite.max()))
        new = vary(old, low, high, rng).clip(low, high).astype(array.dtype, order="C")
        # A narrow float may round to beyond the range.
        rounded = new.astype(np.float64)
    return np.where((low <= rounded) & (rounded <= high), new, array)


def aimed_samples(program, rng):
    """Two sets of other values for most of the arguments that are not frozen."""
    arrays = {
        name: value
        for name, value in program.inputs.items()
        if isinstance(value, np.ndarray) and value.ndim and name not in program.frozen
    }
    at_ends = partial(_at_ends, rows=rng.permutation(np.arange(5)))
    near = partial(_near_constants, constants=_constants(program))

    def sample(ways):
        names = [name for name in arrays if rng.random() < 0.9] or [*arrays]
        return {n: _varied(arrays[n], program.ranges.get(n), rng.choice(ways), rng) for n in names}

    return (sample([at_ends]), sample([near, near, _shuffled])) if arrays else ()
