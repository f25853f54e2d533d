"""Markers spliced into what AWS's compiler wrote, then analyzed, injected and checked."""

import struct
from collections import Counter

import pytest
from support.neff import assembler as asm
from support.neff.assembler import ENGINES, Call, Region
from support.neff.executor import Run, updates_of
from support.neff.files import real_neff
from support.neff.judge import library_of, streams_of
from support.neff.plans import plan_json, resolved_sites

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.neff import analyze, check, inject
from gpsimd_compiler.neff.package import Neff
from gpsimd_compiler.neff.slots import Slot

FLAGS = ["two-subgraphs", "trn2"]
FREE = 0x20000
"""These NEFFs leave 2 KB of SBUF unused from here on."""


def calls_at(free):
    a, b, c = (Region(free + 0x80 * n, ((1, 24),), partitions=60) for n in range(3))
    scratch = Region(free + 0x200, ((1, 256),), partitions=1)
    tokens = [Region(free + 0x600 + 0x20 * n, ((1, 1),), dtype="float32") for n in range(2)]
    first = Call(0, [a], [b], scratch, tokens[0])
    return [first, Call(1, [b], [c], scratch, tokens[1], first)]


def spliced_pool(pool, calls, spread):
    """(slot, old index or marker). With `spread`, other work lies within the second site."""
    gaps = [i for i in range(2, len(pool)) if pool[i][0] != 0xDA and pool[i - 1][0] != 0xA0] or [2]
    first, second = (call.markers() for call in calls)
    places = [0] * len(first) + [len(gaps) // 2 + n // 3 * spread for n in range(len(second))]
    entries = [(code, index) for index, code in enumerate(pool)]
    for marker, place in reversed(list(zip(first + second, places, strict=True))):
        entries.insert(gaps[min(place, len(gaps) - 1)], (asm.signalling(marker.code, 3), marker))
    return entries


def recounted(code, counts):
    """`counts[n]` is what the count becomes where it was n."""
    places = {0xDA: (), 0xA0: ((4, 8), (32, 36))}.get(code[0], ((4, 8),))
    for at, value in places:
        if code[at : at + 2] == bytes([5, 3]):
            code = asm.patched(code, (value, "I", counts[struct.unpack_from("<I", code, value)[0]]))
    return code


def with_markers(neff, name, calls, spread):
    streams = streams_of(neff, name)
    entries = spliced_pool(streams["pool"], calls, spread)
    total, counts, previous, pool, markers = 0, [0], 0, [], {}
    for code, source in entries:
        total += (signals := (3, 1) in updates_of(code))
        if isinstance(source, int):
            counts += [total] * signals
            pool.append(recounted(code, counts))
            continue
        markers[len(pool)] = source
        pool.append(asm.waiting(code, 3, previous) if previous else code)
        previous = total
    origins = {engine: range(len(stream)) for engine, stream in streams.items()}
    origins["pool"] = [source if isinstance(source, int) else 0 for _, source in entries]
    streams = {e: [recounted(code, counts) for code in streams[e]] for e in ENGINES[1:]}
    slots = {e: [*map(Slot, stream)] for e, stream in (streams | {"pool": pool}).items()}
    return neff.with_streams(name, slots, origins), markers


def orderings(neff, name, origins, markers):
    """Among the compiler's own instructions, each named by its slot in the marked NEFF."""
    streams, subgraph = streams_of(neff, name), neff.subgraph(name)
    triggers = {
        (engine, transfer["id"]): (transfer["semaphore"], 16)
        for engine in ENGINES
        for transfer in subgraph.engines[engine]["dma"]
    }
    names = {
        engine: {
            index: (engine, old)
            for index, old in enumerate(origins[engine] if origins else range(len(streams[engine])))
            if streams[engine][index][0] != 0xA0 and not (engine == "pool" and old in markers)
        }
        for engine in ENGINES
    }
    run = Run(streams, names, 0, triggers=triggers, decode=lambda _: ((), ()))
    return run.orderings({each for named in names.values() for each in named.values()})


def kinds(report):
    return Counter(finding.kind for finding in report.findings)


@pytest.mark.parametrize(
    ("file", "spread"), [("matmul_small", True), ("nki_attn_v6", True), ("nki_moe_v6b", False)]
)
def test_spliced_markers(file, spread, free=FREE):
    marked = untouched = Neff.read(real_neff(file))
    calls, markers = calls_at(free), {}
    for name in ("sg00", "sg01"):
        marked, markers[name] = with_markers(marked, name, calls, spread)

    resolved = analyze(marked, plan_json(calls))
    expected = [site for own in markers.values() for site in resolved_sites(calls, own)]
    for found, site in zip(resolved.to_json()["sites"], expected, strict=True):
        assert {key: found[key] for key in site} == site
    with pytest.raises(InputError, match="--unproven two-subgraphs --unproven trn2"):
        inject(marked, resolved, library_of(calls))
    injection = inject(marked, resolved, library_of(calls), unproven=FLAGS)

    before, after = check(untouched), check(injection.neff)
    assert after.verdict == before.verdict and kinds(after) <= kinds(before)
    assert injection.neff.dialect == untouched.dialect
    for name, own in markers.items():
        opcodes = [code[0] for code in streams_of(injection.neff, name)["pool"]]
        assert opcodes.count(0x85) == 2 and 0x43 not in opcodes
        was = orderings(marked, name, None, own)
        now = orderings(injection.neff, name, injection.origins[name], own)
        for event, lanes in was.items():
            assert all(a[0] <= b[0] for a, b in zip(lanes, now[event], strict=True)), event


def test_register_loads_among_the_markers_are_not_made_to_signal():
    calls = calls_at(FREE)
    marked, _ = with_markers(Neff.read(real_neff("nki_moe_v6b")), "sg00", calls, spread=True)
    with pytest.raises(CheckError, match=r"(?s)H5.*PSEUDO_TENSOR_LOAD"):
        inject(marked, analyze(marked, plan_json(calls)), library_of(calls), unproven=FLAGS)
