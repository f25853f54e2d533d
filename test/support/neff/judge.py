"""Injects a test's program, and holds the result to what its source means."""

import json
import struct
from collections import Counter

from gpsimd_compiler.neff import analyze, inject
from gpsimd_compiler.neff.package import Neff
from support.neff import naive
from support.neff.assembler import ENGINES, VARIABLES, Call, Op, tag
from support.neff.executor import Deadlock, Memory, Run
from support.neff.files import pack
from support.neff.library import make_library
from support.neff.plans import plan_json
from support.neff.scheduler import expanded, unrolled

_WAITS_ONLY = (0xA0, 0xA4)


def neff_of(*programs, definition=None, **options):
    subgraphs = {f"sg{number:02}": program.streams for number, program in enumerate(programs)}
    data = pack(subgraphs, definition={"var": VARIABLES} | (definition or {}), **options)
    return Neff.from_bytes(data, "kernel.neff")


def library_of(calls):
    return make_library([call.entry for call in calls])


def injected(program, *, plan=plan_json, unproven=(), **options):
    neff = neff_of(program, **options)
    resolved = analyze(neff, plan(program.calls))
    return inject(neff, resolved, library_of(program.calls), unproven=unproven)


def streams_of(neff, subgraph="sg00"):
    """As `Neff` reads them back from the file's bytes."""
    streams = Neff.from_bytes(neff.to_bytes(), "result").subgraph(subgraph).streams
    return {engine: [*map(bytes, streams[engine])] for engine in ENGINES}


def _as_run(call, zeroed):
    """A call is up to two instructions, which need no code to be followed in program order."""
    scratch = (call.scratch,) * call.needs_scratch
    zeroing = Op(f"zero{call.site}", "pool", b"", (), (call.scratch,))
    calling = Op(f"call{call.site}", "pool", b"", (*call.ins, *scratch), (*call.outs, *scratch))
    return [zeroing, calling] if call.needs_scratch or zeroing.name in zeroed else [calling]


def _in_sequence(ops):
    memory, runs, saw = Memory(), Counter(), {}
    for op in ops:
        name = op.name, runs[op.name]
        runs[op.name] += 1
        saw[name] = [memory.writers(region) for region in op.reads]
        memory.write(op.writes, name)
    return saw


def _ordinary(program):
    return {op.name for ops in program.ops.values() for op in ops.values() if op.site is None}


def run_marked(program, seed):
    """Also checks the scheduler: with its markers, the program must do what its source says."""
    names = {e: {index: op.name for index, op in ops.items()} for e, ops in program.ops.items()}
    run, ordinary = Run(program.streams, names, seed), _ordinary(program)
    assert not [race for race in run.races if {race[0][0], race[1][0]} & ordinary]
    for name, writers in _in_sequence(expanded(unrolled(program.source))).items():
        assert name[0] not in ordinary or run.saw[name] == writers, name
    return run


def _names(program, streams, origins, listed):
    names = {engine: {} for engine in ENGINES}
    for engine in ENGINES:
        for index, (code, old) in enumerate(zip(streams[engine], origins[engine], strict=True)):
            op = program.ops[engine].get(old)
            if code[0] == 0x85:
                names[engine][index] = f"call{listed[code[12]].site}"
            elif op is not None and code[0] not in _WAITS_ONLY:
                names[engine][index] = op.name if op.site is None else f"zero{op.site}"
    return names


def _damage(program, streams, origins):
    """What changed in the slots, other than waits and markers."""
    for engine in ENGINES:
        old, new, ops = program.streams[engine], streams[engine], program.ops[engine]
        markers = {index for index, op in ops.items() if op.site is not None}
        kept = [i for i, code in enumerate(old) if i not in markers and code[0] not in _WAITS_ONLY]
        made = [(n, i) for n, i in enumerate(origins[engine]) if new[n][0] not in _WAITS_ONLY]
        if [i for _, i in made if i not in markers] != kept:
            yield f"damage: {engine} has other instructions"
        for n, i in made:
            before, after = old[i], new[n]
            if i in markers:
                zeroing = naive.zeroing(program.calls[ops[i].site].scratch)
                intact = after[:4] + after[12:] == zeroing[:4] + zeroing[12:] or (
                    after[:4] + after[13:] == b"\x85\x10" + bytes(53)
                )
            elif before[0] == 0xDA:
                intact = (
                    after == before and origins[engine][n - 1] == i - 1 and new[n - 1][0] == 0xD4
                )
            elif before[0] == 0xDD:
                was, now = (struct.unpack_from("<Q", code, 16)[0] for code in (before, after))
                intact = origins[engine][now] == was and new[now][0] == old[was][0]
            else:
                intact = before[:4] + before[12:] == after[:4] + after[12:]
            if not intact:
                yield f"damage: {engine} slot {n}"


def _unawaited(program, run):
    """The cores run independently, so even work with no known conflict must be over by a call."""
    events, ops = run.lanes[lane := ENGINES.index("pool")], program.ops["pool"]
    for call in program.calls:
        mark = struct.pack("<f", tag(call.site, "fill"))
        (fill,) = (n for n, op in ops.items() if op.site is not None and op.code[44:48] == mark)
        work = {
            op.name for at, op in ops.items() if at < fill and op.site is None and not op.is_dma
        }
        for at, event in enumerate(events):
            if event.name is not None and event.name[0] == f"call{call.site}":
                running = {other.name[0] for other in events[event.clock[lane] : at] if other.name}
                yield from (f"unawaited: {name} by call{call.site}" for name in running & work)


def faults(program, streams, origins, listed=None, seeds=range(3)):
    """Each begins with its kind: damage, deadlock, race, stale, unawaited or lost."""
    listed, ordinary = listed or program.calls, _ordinary(program)
    found = list(_damage(program, streams, origins))
    names = _names(program, streams, origins, listed)
    zeroed = set(names["pool"].values())
    calls = [(op.reads, op.writes) for op in (_as_run(call, zeroed)[-1] for call in listed)]
    source = [_as_run(i, zeroed) if isinstance(i, Call) else [i] for i in unrolled(program.source)]
    meant = _in_sequence(op for ops in source for op in ops)
    before = run_marked(program, seeds[0]).orderings(ordinary)
    for seed in seeds:
        try:
            run = Run(streams, names, seed, calls)
        except Deadlock as deadlock:
            return [*found, str(deadlock)]
        assert run.saw.keys() == meant.keys(), "an instruction ran too often or too seldom"
        found += [f"race: {first[0]} and {second[0]}" for first, second in run.races]
        found += [f"stale: {name[0]}" for name in meant if run.saw[name] != meant[name]]
        found += _unawaited(program, run)
        for name, lanes in run.orderings(ordinary).items():
            lost = (was for was, now in zip(before[name], lanes, strict=True) if now[0] < was[0])
            found += [f"lost: {earlier[0]} before {name[0]}" for _, earlier in lost]
    return list(dict.fromkeys(found))


def naive_faults(program):
    return faults(program, *naive.inject(program), seeds=range(20))


def faults_of(program, injection, subgraph="sg00", seeds=range(3)):
    kernels = json.loads(injection.neff.members[f"{subgraph}/gpsimd_kernels_def.json"])
    by_entry = {call.entry: call for call in program.calls}
    listed = [by_entry[kernel["name"]] for kernel in kernels]
    streams = streams_of(injection.neff, subgraph)
    return faults(program, streams, injection.origins[subgraph], listed, seeds)
