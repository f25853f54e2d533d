"""What built-in instructions, DMAs, loops and call sites cost."""

from dataclasses import dataclass
from typing import Annotated as Sourced


@dataclass(frozen=True)
class Timing:
    """Cycles are those of the engine that is named, and an element is one of each partition."""

    tensor_ghz: Sourced[float, "[aws]"] = 2.4
    vector_ghz: Sourced[float, "[aws]"] = 1.2
    scalar_ghz: Sourced[float, "[aws]"] = 1.2
    gpsimd_ghz: Sourced[float, "[aws]"] = 1.2

    vector_fixed_cycles: Sourced[float, "[derived] an instruction that had to wait"] = 216
    vector_hold_cycles: Sourced[float, "[derived] from its start to that of the next"] = 107
    vector_run_fixed_cycles: Sourced[float, "[derived] an instruction with no new wait"] = 124
    vector_run_hold_cycles: Sourced[float, "[derived] from its start to that of the next"] = 16
    vector_element_cycles: Sourced[float, "[derived] with one input tile"] = 1.1
    vector_pair_cycles: Sourced[float, "[derived] with two input tiles"] = 1.05
    vector_reduce_cycles: Sourced[float, "[aws] per element of a reduction or a search"] = 1
    vector_scan_cycles: Sourced[float, "[aws] per element of a scan or a predicated copy"] = 2
    vector_reciprocal_cycles: Sourced[float, "[aws] per element"] = 8
    vector_quantize_cycles: Sourced[float, "[guess] per element of quantize_mx, as a copy"] = 1
    random_cycles: Sourced[float, "[guess] per random number on any engine, as a fill"] = 1
    narrow_speedup: Sourced[float, "[aws] of element-wise work on tiles of 16 bits or less"] = 2
    vector_wait_ns: Sourced[float, "[derived] from a producer's end to the start"] = 41

    scalar_fixed_cycles: Sourced[float, "[derived] an instruction that had to wait"] = 250
    scalar_hold_cycles: Sourced[float, "[guess] as on the Vector Engine"] = 107
    scalar_run_fixed_cycles: Sourced[float, "[derived] an instruction with no new wait"] = 139
    scalar_run_hold_cycles: Sourced[float, "[derived] from its start to that of the next"] = 23
    scalar_element_cycles: Sourced[float, "[aws]"] = 1
    scalar_wait_ns: Sourced[float, "[guess] as on the Vector Engine"] = 41

    tensor_least_cycles: Sourced[float, "[aws] between two matrix multiplications"] = 64
    tensor_float32_slowdown: Sourced[float, "[aws]"] = 4
    tensor_load_cycles: Sourced[float, "[aws] per column of the stationary tile"] = 0.25
    tensor_drain_cycles: Sourced[float, "[guess] through the 128 x 128 array"] = 256
    tensor_wait_ns: Sourced[float, "[guess] as on the Vector Engine"] = 41

    gpsimd_fixed_cycles: Sourced[float, "[derived]"] = 245
    gpsimd_overlap_ns: Sourced[float, "[derived] with the next independent instruction"] = 42
    gpsimd_add_cycles: Sourced[float, "[derived] per int32 element"] = 6
    gpsimd_subtract_cycles: Sourced[float, "[derived] per int32 element"] = 8
    gpsimd_multiply_cycles: Sourced[float, "[derived] per int32 element"] = 11
    gpsimd_compare_cycles: Sourced[float, "[derived] per int32 element"] = 12
    gpsimd_fill_cycles: Sourced[float, "[aws] per element of iota, a fill or a copy"] = 1
    gpsimd_topk_cycles: Sourced[float, "[aws] per element"] = 4
    gpsimd_gather_cycles: Sourced[float, "[guess] per element, as the slowest that was timed"] = 12
    gpsimd_wait_ns: Sourced[float, "[derived] from a producer's end to the start"] = 95
    register_ns: Sourced[float, "[derived] a move; loads and stores are guessed alike"] = 50

    direct_issue_ns: Sourced[float, "[derived] GPSIMD generating a DMA's descriptors"] = 690
    direct_start_ns: Sourced[float, "[derived] from issue to the first packet"] = 1275
    indirect_issue_ns: Sourced[float, "[derived] GPSIMD generating a gather's descriptors"] = 1500
    indirect_start_ns: Sourced[float, "[derived] from issue to the first packet"] = 1405
    indirect_index_ns: Sourced[float, "[derived] added to both of those for each index"] = 2.0
    indirect_update_ns: Sourced[float, "[derived] more for read-modify-write, to 4.1 us"] = 1564
    hardware_issue_ns: Sourced[float, "[aws] hardware descriptor generation"] = 600
    dma_engines: Sourced[float, "[aws] each serves an equal share of the partitions"] = 16
    dma_engine_bytes_per_ns: Sourced[float, "[aws]"] = 33
    dma_least_bytes: Sourced[float, "[aws] a shorter descriptor is no faster"] = 256
    dma_least_ns: Sourced[float, "[derived] from the first packet to the last"] = 200
    dma_wait_ns: Sourced[float, "[derived] from the last packet to a consumer's start"] = 675

    barrier_ns: Sourced[float, "[guess] core_barrier, as the wait for a DMA"] = 675
    collective_start_ns: Sourced[float, "[guess] about ten times the start of a DMA"] = 12000
    collective_bytes_per_ns: Sourced[float, "[guess] as four DMA engines"] = 132

    loop_trip_ns: Sourced[float, "[derived] 2.41 us, less the add in that loop"] = 1884
    loop_entry_ns: Sourced[float, "[derived] 13 us, less a trip, two loads and a store"] = 6200

    marker_ns: Sourced[float, "[derived] the semaphore slot that a marker becomes"] = 71
    scratch_ns: Sourced[float, "[paper] clearing a call's scratch tile"] = 316
    return_ns: Sourced[float, "[derived] more after an operator than after a built-in"] = 180
    least_operator_ns: Sourced[float, "[derived] an operator with two tiny copies"] = 1800
