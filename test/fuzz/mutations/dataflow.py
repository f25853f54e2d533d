"""Edits around one instruction: of its tiles, its place, and what else reads or writes there."""

from dataclasses import replace

from xdsl.rewriter import InsertPoint, Rewriter

from fuzz.mutations.arguments import Unfit, change, exchange, mapped, pick, views
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki import schedule
from gpsimd_compiler.dtypes import DType

_TYPES = [each for each in DType if not each.is_packed]
_TYPES += 2 * [DType.int32, DType.uint32, DType.float32]
_NEAR = 12
"""Instructions."""
_INDEX_GROUP = 16


def _kernel(op):
    return op if isinstance(op, nki.KernelOp) else _kernel(op.parent_op())


def _before(op, *added):
    Rewriter.insert_op(added, InsertPoint.before(op))


def _tensor(op, dtype, shape, buffer=nki.Buffer.sbuf):
    alloc = nki.AllocOp(nki.TensorType.of(dtype, shape, buffer))
    _before(op, alloc)
    return nki.View.whole(alloc.tensor)


def _neighbours(op, way):
    """The nearest instructions and loops before or after it."""
    found = []
    while (op := getattr(op, way)) is not None and len(found) < _NEAR:
        found += [op] if isinstance(op, nki.InstructionOp | nki.LoopOp) else []
    return found


def _soon(op, rng):
    """A place at which all its tensors exist: just before it, or a little after."""
    later = _neighbours(op, "next_op")
    return pick(rng, [op, *later[:1] * 4, *later, *[op.parent.last_op] * 2])


def _static(op, rng, effect=nki.Effect.READ | nki.Effect.WRITE):
    return pick(rng, (view for view in views(op, effect) if view.index is None))


def _tile(op, rng):
    return pick(rng, (v.tensor for v in views(op) if isinstance(v.tensor.owner, nki.AllocOp)))


def _hoist(tensor):
    if isinstance(alloc := tensor.owner, nki.AllocOp | nki.RegisterAllocOp):
        block = alloc.parent
        alloc.detach()
        Rewriter.insert_op(alloc, InsertPoint.at_start(block))


def _move_views(old, new, function):
    def moved(view):
        return replace(function(view), tensor=new) if view.tensor is old else view

    for user in dict.fromkeys(use.operation for use in old.uses):
        user.set_arguments({name: mapped(each, moved) for name, each in user.arguments.items()})


def drop(op, rng):
    Rewriter.erase_op(op)


def repeat(op, rng):
    _before(_soon(op, rng), op.clone())


def move(op, rng):
    others = _neighbours(op, "prev_op")[:3] + _neighbours(op, "next_op")[1:]
    place = pick(rng, others)
    for operand in op.operands:
        _hoist(operand)
    op.detach()
    _before(place, op)


def repeat_loop(op, rng):
    if not isinstance(loop := op.parent_op(), nki.ForiLoopOp):
        raise Unfit
    _before(loop, loop.clone())


def loop_bounds(op, rng):
    if not isinstance(loop := op.parent_op(), nki.ForiLoopOp):
        raise Unfit
    change(loop, **pick(rng, ({"step": 2}, {"lower": 0}, {"lower": 1}, {"upper": 1})))


def retype(op, rng):
    """A tensor holds another type, for all that use it."""
    storage = nki.tensor_type(old := _tile(op, rng))
    dtype = pick(rng, (each for each in _TYPES if each is not storage.dtype))

    def retyped(view):
        if view.dtype is not storage.dtype:
            raise Unfit
        if (index := view.index) is not None:
            index = replace(index, stride=index.stride // view.dtype.size * dtype.size)
        return replace(view, dtype=dtype, index=index)

    _move_views(old, _tensor(old.owner, dtype, storage.shape, storage.buffer).tensor, retyped)


def _lookalike(op, tensor, rng):
    near = [each for each in _neighbours(op, "prev_op") if isinstance(each, nki.InstructionOp)]
    found = (view.tensor for each in (op, *near) for view in views(each))
    return pick(rng, (each for each in found if each.type == tensor.type and each is not tensor))


def rewire(op, rng):
    view = pick(rng, views(op))
    exchange(op, view, replace(view, tensor=_lookalike(op, view.tensor, rng)))


def reuse(op, rng):
    """Two tiles become one."""
    new = _lookalike(op, old := _tile(op, rng), rng)
    _hoist(new)
    _move_views(old, new, lambda view: view)


def place(op, rng):
    """Two tiles are placed by hand, so that they overlap wholly, in part or not at all."""
    first = _tile(op, rng)
    second = _lookalike(op, first, rng)
    if first.type.buffer is not nki.Buffer.sbuf:
        raise Unfit
    for tile, start in ((first, 0), (second, pick(rng, (0, 4, 8192)))):
        tile.owner.address = nki.LiteralAttr((0, start))


def observe(op, rng):
    """Something that it touches becomes a result too."""
    view, point = pick(rng, views(op)).reachable, _soon(op, rng)
    if view.buffer is not nki.Buffer.sbuf:
        view = view.first_rows(min(view.rows, 128))
        copy = "tensor_copy" if view.buffer.on_chip else "dma_copy"
        tile = _tensor(point, view.dtype, (view.rows, view.lanes))
        _before(point, nki.instruction(copy, dst=tile, src=view))
        view = tile
    kernel = _kernel(op)
    result = _tensor(kernel.body.block.first_op, view.dtype, view.shape, nki.Buffer.shared_hbm)
    _before(point, nki.instruction("dma_copy", dst=result, src=view))
    change(kernel.body.block.last_op, value=[*kernel.returned, result])


def overwrite(op, rng):
    """All, a row or an element of something that it touches is set to a constant."""
    view, point = pick(rng, views(op)).reachable, _soon(op, rng)
    element = replace(view, pattern=((view.pattern[0][0], 1), (1, 1)))
    view = pick(rng, (view.first_rows(min(view.rows, 128)), view.first_rows(1), element))
    tile = view if view.buffer.on_chip else _tensor(point, view.dtype, (view.rows, view.lanes))
    _before(point, nki.instruction("memset", dst=tile, value=pick(rng, (0, 1, 3))))
    if tile is not view:
        _before(point, nki.instruction("dma_copy", dst=view, src=tile))


def detour(op, rng):
    """What it reads comes through a copy, which may round."""
    view = _static(op, rng, nki.Effect.READ)
    if not view.buffer.on_chip or view in views(op, nki.Effect.WRITE):
        raise Unfit
    last = view
    for dtype in (pick(rng, [*_TYPES, *[view.dtype] * 9]), view.dtype)[: rng.integers(1, 3)]:
        _before(
            op,
            nki.instruction("tensor_copy", dst=(new := _tensor(op, dtype, view.shape)), src=last),
        )
        last = new
    exchange(op, view, last)


def indirect(op, rng):
    """One of its tiles is addressed through `.indirect()`."""
    view = _static(op, rng)
    if not view.buffer.on_chip or not view.is_dense:
        raise Unfit
    source = _tensor(op, DType.uint16, (view.rows, -(-view.lanes // _INDEX_GROUP)))
    _before(op, nki.instruction("memset", dst=source, value=int(rng.integers(view.lanes))))
    index = nki.DynamicIndex(source, False, view.dtype.size, view.lanes, per_lane=True)
    exchange(op, view, replace(view, pattern=(view.pattern[0], (0, view.lanes)), index=index))


def no_reorder(op, rng):
    op.attributes[schedule.NO_REORDER] = schedule.FIRST
    for later in _neighbours(op, "next_op")[: rng.integers(3)]:
        if not later.regions:
            later.attributes[schedule.NO_REORDER] = schedule.NEXT
