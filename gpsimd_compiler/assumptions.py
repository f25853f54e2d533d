"""What a user may allow the compiler to rely on. Nothing here is ever on by default."""

from enum import StrEnum


class Assumption(StrEnum):
    """A statement about values or numerics, given with `--assume` or `ASSUME`."""

    MASKED_IS_ZERO = "masked-is-zero"
    """A value times a zero mask may be +0.0."""
    FINITE_KEYS = "finite-keys"
    """Sort keys are finite and above the replacement value."""
    ANY_SUM_ORDER = "any-sum-order"
    """Float sums may be reassociated."""
    UINT32_WRAPS = "uint32-wraps"
    """`tensor_tensor` arithmetic on uint32 or mixed-sign tiles wraps modulo 2^32, as int32 does."""
    EXACT_INT_COMPARE = "exact-int-compare"
    """`tensor_tensor` comparisons, minimum and maximum of 32-bit integers are exact above 2^24."""


CHANGING_FLOATS = frozenset({Assumption.MASKED_IS_ZERO, Assumption.ANY_SUM_ORDER})
"""Under these, a rewritten kernel's floats need not have the original's bits."""


class Unproven(StrEnum):
    """Something that nobody has run on hardware, allowed with `--unproven`."""

    PLACED_TILES = "placed-tiles"
    """Call sites in a kernel that places tiles by hand with `address=`."""
    UNCLEARED_SCRATCH = "uncleared-scratch"
    """Calls whose scratch tile is not cleared, since their operator never touches it."""


class UnprovenInjection(StrEnum):
    """Likewise, for `gpsimd neff inject`."""

    TWO_SUBGRAPHS = "two-subgraphs"
    """A NEFF with a program for each of two physical cores."""
    TRN2 = "trn2"
    """Operator libraries have only been loaded on trn3."""
    RUN_TIME_LOOPS = "run-time-loops"
    """Call sites inside or after a run-time loop."""
