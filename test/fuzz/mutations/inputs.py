"""Harder inputs than an example's own, and near misses of its frozen tables."""

import numpy as np

_WORDS = (0, -1, 1, 2**24 - 1, 2**24, 2**24 + 1, -(2**24) - 1, 2**31 - 1, -(2**31))
_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, -0.25, 255.0, -4096.0, 2.0**22, 2.0**24, 1e-30, -1e30)
_SHARES = (0.2, 0.2, 0.3, 0.1, 0.1, 0.1)
"""The last three put most indices out of bounds, and then no result is compared."""


def _sprinkled(array, values, share, rng):
    with np.errstate(all="ignore"):
        picked = rng.choice(np.array(values), array.shape).astype(array.dtype)
    if array.dtype.kind not in "iu":
        picked = np.where(np.isfinite(picked), picked, array)
    return np.where(rng.random(array.shape) < share, picked, array)


def hardened(array, bounds, rng):
    """No float becomes infinite. An index may leave its table, and that must stay an error."""
    extremes = _WORDS if array.dtype.kind in "iu" else _FLOATS
    least, most = (int(end(array[np.isfinite(array)])) for end in (np.min, np.max))
    match rng.choice(6, p=_SHARES if array.dtype.kind in "iu" else None):
        case 0:
            found = np.full_like(array, rng.choice(array.ravel()))
        case 1:
            found = np.sort(array.ravel())[:: rng.choice([1, -1])].reshape(array.shape)
        case 2:
            found = _sprinkled(array, [array.min(), array.max()], 0.7, rng)
        case 3:
            found = _sprinkled(array, [least - 1, most + 1], 0.1, rng)
        case 4:
            found = _sprinkled(array, extremes[:6], 0.3, rng)
        case _:
            found = _sprinkled(array, extremes, 0.3, rng)
    return np.array(found if bounds is None else found.clip(*bounds), array.dtype, order="C")


def altered(table, rng):
    """With one entry changed, or two neighbours exchanged."""
    flat = table.copy().ravel()
    at, bits = rng.integers(flat.size), flat.view(f"u{flat.itemsize}")
    match rng.integers(4):
        case 0:
            bits[at] ^= 1 << int(rng.integers(8 * flat.itemsize - 2))
        case 1:
            bits[at] ^= 1
        case 2:
            flat[at] = flat[at - 1]
        case _:
            flat[[at, at - 1]] = flat[[at - 1, at]]
    return flat.reshape(table.shape)
