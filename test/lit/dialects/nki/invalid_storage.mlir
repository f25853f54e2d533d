// RUN: REJECTED

// A tensor has elements.
nki.kernel @k() {
  %t = nki.alloc : !nki.tensor<int32[8, 0], sbuf>
  nki.return None
}
// CHECK: expected a shape of positive sizes, found [8, 0]

// -----

// SBUF has 128 partitions.
nki.kernel @k() {
  %t = nki.alloc : !nki.tensor<int32[129, 1], sbuf>
  nki.return None
}
// CHECK: expected at most 128 partitions in sbuf, found 129

// -----

// Buffers have fixed names.
nki.kernel @k() {
  %t = nki.alloc : !nki.tensor<int32[8], dram>
  nki.return None
}
// CHECK: expected one of sbuf, psum, hbm, private_hbm, shared_hbm, found 'dram'

// -----

// Only tiles on chip are placed by hand.
nki.kernel @k() {
  %t = nki.alloc at <[0, 0]> : !nki.tensor<int32[8], hbm>
  nki.return None
}
// CHECK: expected an address only for a tile in sbuf or psum

// -----

// An address is not negative.
nki.kernel @k() {
  %t = nki.alloc at <[0, -4]> : !nki.tensor<int32[8, 1], sbuf>
  nki.return None
}
// CHECK: expected (partition, byte offset), found (0, -4)

// -----

// Registers hold integers.
nki.kernel @k() {
  %r = nki.register_alloc = <1.5>
  nki.return None
}
// CHECK: expected an integer in a register, found 1.5

// -----

// Parameters are in HBM.
nki.kernel @k(%x: !nki.tensor<int32[8, 1], sbuf>) {
  nki.return None
}
// CHECK: expected parameter 'x' in HBM, found it in sbuf

// -----

// Parameters are tensors.
nki.kernel @k(%x: i32) {
  nki.return None
}
// CHECK: expected an nki.tensor, found i32

// -----

// Parameters have distinct names.
nki.kernel @k(n = 1, n = 2) {
  nki.return None
}
// CHECK: expected distinct parameters, found n, n

// -----

// A constant has a name.
nki.kernel @k(3) {
  nki.return None
}
// CHECK: expected [name] or [name, value] for each parameter

// -----

// A tensor parameter has its block argument.
"nki.kernel"() <{sym_name = "k", parameters = #nki.literal<[[x]]>}> ({
  nki.return None
}) : () -> ()
// CHECK: expected one block argument for each tensor parameter

// -----

// A kernel ends in its own terminator.
nki.kernel @k() {
  "test.termop"() : () -> ()
}
// CHECK: expected the kernel to end in nki.return

// -----

// Results are in HBM.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.return %a
}
// CHECK: expected a result in HBM, found one in sbuf

// -----

// Contents fill their tensor.
nki.kernel @k(%h: !nki.tensor<int32[8, 4], hbm>) {
  nki.frozen %h = [1, 2, 3]
  nki.return None
}
// CHECK: expected contents of shape [8, 4], found 3

// -----

// Contents are of their tensor's type.
nki.kernel @k() {
  %c = nki.constant : !nki.tensor<uint8[1], hbm> = [256]
  nki.return None
}
// CHECK: expected values of uint8: Python integer 256 out of bounds for uint8

// -----

// A constant is a tensor.
nki.kernel @k() {
  %c = nki.constant : i32 = [1]
  nki.return None
}
// CHECK: expected an nki.tensor, found i32

// -----

// Promises are about parameters.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.range %a in [0, 1]
  nki.return None
}
// CHECK: expected a parameter of the kernel

// -----

// A range is not empty.
nki.kernel @k(%h: !nki.tensor<int32[8, 4], hbm>) {
  nki.range %h in [1, 0]
  nki.return None
}
// CHECK: expected [low, high] with low <= high, found (1, 0)

// -----

// Assumptions have fixed names.
nki.kernel @k() {
  nki.assume "anything"
  nki.return None
}
// CHECK: expected one of masked-is-zero, finite-keys, any-sum-order, uint32-wraps, exact-int-compare, placed-tiles{{.*}}, found 'anything'

// -----

// A loop advances.
nki.kernel @k() {
  nki.fori_loop(lower = 0, upper = 4, step = 0) do {
  ^bb0(%n: !nki.register):
  }
  nki.return None
}
// CHECK: expected a positive step, found 0

// -----

// A loop's index is a register.
nki.kernel @k() {
  nki.fori_loop(lower = 0, upper = 4) do {
  ^bb0(%n: i32):
  }
  nki.return None
}
// CHECK: wrong block arguments for the body of nki.fori_loop

// -----

// A slice stays inside its dimension.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = %a[0:8, 2:5], value = 0)
  nki.return None
}
// CHECK: expected a slice within 0:4, found 2:5

// -----

// Every dimension is sliced.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = %a[0:8], value = 0)
  nki.return None
}
// CHECK: expected 2 slices, found 1

// -----

// A view has elements.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = ap(%a, [[4, 8], [1, 0]]), value = 0)
  nki.return None
}
// CHECK: expected a view of positive sizes, found [8, 0]

// -----

// A view on chip steps by whole partitions.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = ap(%a, [[2, 8], [1, 2]]), value = 0)
  nki.return None
}
// CHECK: expected the first stride of an on-chip view to be the 4 elements of a partition, found 2

// -----

// A view stays inside its partitions.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = ap(%a, [[4, 9], [1, 4]]), value = 0)
  nki.return None
}
// CHECK: expected a view within partitions 0 to 7 of its tensor, found 0 to 8

// -----

// A view stays inside its columns.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = ap(%a, [[4, 8], [2, 3]]), value = 0)
  nki.return None
}
// CHECK: expected a view within columns 0 to 3 of its tensor, found 0 to 4

// -----

// A view in HBM stays inside its tensor.
nki.kernel @k(%h: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = ap(%h, [[4, 8], [1, 4]], offset = 1))
  nki.return None
}
// CHECK: expected a view within elements 0 to 31 of its tensor, found 1 to 32

// -----

// A view has no other keywords.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = ap(%a, [[4, 8]], stride = 1), value = 0)
  nki.return None
}
// CHECK: expected offset, dtype or a run-time offset, found 'stride'

// -----

// A gather has one index for each row.
nki.kernel @k(%h: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[4, 1], sbuf>
  nki.dma_copy(dst = %a, src = ap(%h, [[4, 8], [1, 4]], vector_offset = %b below 8 by 16 bytes))
  nki.return None
}
// CHECK: expected an integer index tile of shape [8, 1], found int32[4, 1]

// -----

// Some index is in bounds.
nki.kernel @k(%h: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %i = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  nki.dma_copy(dst = %a, src = ap(%h, [[4, 8], [1, 4]], vector_offset = %i below 0 by 16 bytes))
  nki.return None
}
// CHECK: expected an index below a positive bound, found 0

// -----

// A register is only one index.
nki.kernel @k(%h: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %r = nki.register_alloc
  nki.dma_copy(dst = %a, src = ap(%h, [[4, 8], [1, 4]], vector_offset = %r below 8 by 16 bytes))
  nki.return None
}
// CHECK: expected a tile as vector_offset, found a register

// -----

// An index is a tile or a register.
nki.kernel @k(%h: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %n = arith.constant 0 : i32
  nki.dma_copy(dst = %a, src = ap(%h, [[4, 8], [1, 4]], scalar_offset = %n below 8 by 16 bytes))
  nki.return None
}
// CHECK: expected a register as index, found i32
