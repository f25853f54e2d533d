"""Near misses of the examples are declined, or else give the same results.

For a longer search: `python -m fuzz run --source mutations`.
"""

import numpy as np
import pytest
from fuzz import mutations
from fuzz.checking import check
from fuzz.mutations import SUBJECTS
from fuzz.mutations.examples import SIZED
from support.frontend import EXAMPLES, source_of

from gpsimd_compiler.frontend.tracer import trace

_SLOW = ("engram.py", "ngram_hash.py", "philox.py")


def seeds_of(name, count):
    turns = range(count * len(SUBJECTS))
    return [seed for seed in turns if SUBJECTS[seed % len(SUBJECTS)][0] == name][:count]


def test_every_example_is_mutated():
    assert {each.name for each in SIZED} == {path.stem for path in EXAMPLES.glob("*.py")}
    for example in (each for each in SIZED if f"{each.name}.py" in _SLOW):
        assert example.case(np.random.default_rng(0)).module()


def test_a_seed_always_gives_the_same_program():
    first, second = (mutations.program(2) for _ in range(2))
    assert first.text == second.text
    assert all(np.array_equal(value, second.inputs[key]) for key, value in first.inputs.items())


@pytest.mark.parametrize("edit", mutations.EDITS, ids=lambda edit: edit.__name__)
def test_each_edit_changes_a_kernel(edit):
    rng = np.random.default_rng(0)
    case = dict(SUBJECTS)["lists" if "loop" in edit.__name__ else "scatter_add"](rng)
    module = trace(case.function, case.inputs)
    results = (mutations.edited(module, edit, rng) for _ in range(10))
    assert any(each and source_of(each) != source_of(module) for each in results)


def test_mutants_agree_after_every_pass():
    names = [name for name in dict(SUBJECTS) if name not in _SLOW]
    outcomes = check([mutations.program(*seeds_of(name, 1)) for name in names], levels=())
    for outcome in outcomes:
        assert not (outcome.failure or outcome.refusal), outcome.program.text
    assert sum(outcome.counts["offloaded"] for outcome in outcomes) > len(outcomes) // 2
