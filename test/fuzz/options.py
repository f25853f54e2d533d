"""What every source draws alike for its programs."""

from dataclasses import replace

import numpy as np

from fuzz.samples import aimed_samples
from gpsimd_compiler.assumptions import Unproven


def with_options(program, seed, priced):
    """With more samples, some of the `--unproven` names, and `auto` at the rate `priced`."""
    rng = np.random.default_rng([seed, 1])
    offload = "auto" if rng.random() < priced else "always"
    samples = aimed_samples(program, rng)
    # A kernel that places its tiles asks for that name itself.
    names = [each.value for each in Unproven if each != Unproven.PLACED_TILES]
    allowed = [name for name in names if rng.random() < 0.5]
    return replace(program, offload=offload, samples=samples, assume=(*program.assume, *allowed))
