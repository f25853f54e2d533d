"""What things cost inside an operator."""

from dataclasses import dataclass
from typing import Annotated as Sourced


@dataclass(frozen=True)
class Cycles:
    """In cycles of one GPSIMD core."""

    issue: Sourced[float, "[guess] any instruction that has no cost of its own"] = 1
    load: Sourced[float, "[paper] from local memory, until the next instruction"] = 2
    load_latency: Sourced[float, "[paper] until an instruction that uses the value"] = 6
    store: Sourced[float, "[guess] to local memory"] = 1
    multiply_latency: Sourced[float, "[paper] a trip of a dependent chain; MULUH guessed alike"] = 3
    divide: Sourced[float, "[derived] 20 for a trip, less its load; guessed to block"] = 18
    taken_branch: Sourced[float, "[guess] or a jump; a plain loop of stores takes 7 a trip"] = 3
    call: Sourced[float, "[guess] or a return, as a taken branch"] = 3
    sbuf_load: Sourced[float, "[paper] through the window, blocking"] = 296
    sbuf_store: Sourced[float, "[paper] through the window, posted"] = 19
    idma_fixed: Sourced[float, "[derived] 472 for 16 bytes, less the runtime's own 100"] = 370
    idma_per_kb: Sourced[float, "[derived] from 16 KB copies on all cores at once"] = 70
    barrier: Sourced[float, "[paper] once all cores have met"] = 2996
    scan: Sourced[float, "[derived] as an all-reduce, whose protocol it shares"] = 3590
    dispatch: Sourced[float, "[derived] what `least_operator_ns` leaves unexplained"] = 1100

    # The simulator executes the runtime's routines. The static estimate takes them at these costs.
    entry: Sourced[float, "[derived] on the simulator: calling an empty operator"] = 70
    idma_submit: Sourced[float, "[derived] on the simulator, with finding the tile's row"] = 110
    idma_wait: Sourced[float, "[derived] on the simulator, for a copy that has finished"] = 40
    soft_float_add: Sourced[float, "[derived] on the simulator; the paper's takes 117"] = 110
    soft_float_multiply: Sourced[float, "[derived] on the simulator; the paper's takes 97"] = 76
    soft_float_convert: Sourced[float, "[derived] on the simulator, from an integer"] = 36
    soft_float_round: Sourced[float, "[derived] on the simulator, to an integer"] = 80
    soft_float_compare: Sourced[float, "[derived] on the simulator"] = 36
    soft_float_min: Sourced[float, "[derived] on the simulator; also max"] = 27

    # Reading a mapped HBM tensor.
    hbm_load: Sourced[float, "[paper] through the window, blocking; 433 at a 4 KB stride"] = 389
    idma_hbm_fixed: Sourced[float, "[derived] 560 for a word, less the runtime's own 100"] = 460
    idma_hbm_per_kb: Sourced[float, "[derived] 168 per KB of a 16 KB copy, less that 560"] = 133
