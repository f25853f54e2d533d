// RUN: REJECTED

// Parameters are NKI's.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = %a, fill = 0)
  nki.return None
}
// CHECK: nki.memset has no parameter 'fill'

// -----

// Required arguments are given.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = %a)
  nki.return None
}
// CHECK: expected an argument for 'value'

// -----

// An argument is of its parameter's kind.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_copy(dst = %a, src = 3)
  nki.return None
}
// CHECK: expected a tensor for 'src', found 3

// -----

// Enums have fixed members.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_copy(dst = %a, src = %a, engine = steam)
  nki.return None
}
// CHECK: expected one of dma, gpsimd, scalar, sync, tensor, unknown, vector for 'engine', found 'steam'

// -----

// A list does not mix tensors and constants.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_compute(dst = %a, srcs = [%a, 1], reduce_op = add)
  nki.return None
}
// CHECK: expected a list of only tensors or only constants

// -----

// A tensor is defined before its use.
nki.kernel @k() {
  nki.memset(dst = %later, value = 0)
  nki.return None
}
// CHECK: value used before it is defined

// -----

// A stored view names an operand.
nki.kernel @k() {
  "nki.memset"() <{dst = #nki.operand<[0, int32, 0, [[4, 8]], None]>, value = #nki.literal<0>}> : () -> ()
  nki.return None
}
// CHECK: malformed argument: tuple index out of range

// -----

// Engines work on chip.
nki.kernel @k(%h: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_copy(dst = %a, src = %h)
  nki.return None
}
// CHECK: expected 'src' in sbuf or psum, found it in hbm

// -----

// Element-wise operands have one shape.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %b, op = add)
  nki.return None
}
// CHECK: expected 'data2' to have shape [8, 4] (that of 'dst'), found [8, 2]

// -----

// A scalar operand has one column.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.tensor_scalar(dst = %a, data = %a, op0 = add, operand0 = %b)
  nki.return None
}
// CHECK: expected 'operand0' to have shape [8, 1] (one element for each partition), found [8, 2]

// -----

// A register takes one element.
nki.kernel @k() {
  %i = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %r = nki.register_alloc
  nki.register_load(dst = %r, src = %i)
  nki.return None
}
// CHECK: expected one element in 'src', found [8, 1]

// -----

// A DMA keeps the number of elements.
nki.kernel @k(%h: !nki.tensor<int32[8, 4], hbm>) {
  %b = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %b, src = %h)
  nki.return None
}
// CHECK: expected as many elements in the source as in the destination, found shape [8, 4] for the source and [8, 2] for the destination

// -----

// Integer tiles are filled with integers.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = %a, value = 0.5)
  nki.return None
}
// CHECK: expected a whole number for a tile of int32, found 0.5

// -----

// A pattern is made of pairs.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.iota(dst = %a, pattern = [4])
  nki.return None
}
// CHECK: expected [step, count] pairs for 'pattern', found (4,)

// -----

// A pattern covers its tile.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.iota(dst = %a, pattern = [[1, 3]])
  nki.return None
}
// CHECK: expected 'dst' to have shape [8, 3] (that of 'pattern'), found [8, 4]

// -----

// Two tiles need a binary operator.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %a, op = abs)
  nki.return None
}
// CHECK: expected a binary operator, found abs

// -----

// Bitwise operators take integer tiles.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %f = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %f, op = bitwise_or)
  nki.return None
}
// CHECK: expected an integer tile as 'data2' of bitwise_or, found float32

// -----

// Bitwise operators take integer constants.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_scalar(dst = %a, data = %a, op0 = left_shift, operand0 = 1.5)
  nki.return None
}
// CHECK: expected an integer as 'operand0' of left_shift, found 1.5

// -----

// A second operator has its operand.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_scalar(dst = %a, data = %a, op0 = add, operand0 = 1, op1 = add)
  nki.return None
}
// CHECK: expected 'operand1' for add, found None

// -----

// One instruction uses one datapath.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_scalar(dst = %a, data = %a, op0 = add, operand0 = 1, op1 = bitwise_and, operand1 = 1)
  nki.return None
}
// CHECK: expected two bitvec or two arithmetic operators, found add and bitwise_and

// -----

// Partitions are not a free axis.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %i = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  nki.tensor_reduce(dst = %i, op = add, data = %a, axis = 0)
  nki.return None
}
// CHECK: expected free axes from 1 to 1, found 0

// -----

// A reduction drops its axes.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.tensor_reduce(dst = %b, op = add, data = %a, axis = 1)
  nki.return None
}
// CHECK: expected 'dst' to have shape [8, 1] ('data' without the reduced axes), found [8, 2]

// -----

// A reduction over partitions gives one row.
nki.kernel @k() {
  %f = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  nki.tensor_partition_reduce(dst = %f, op = add, data = %f)
  nki.return None
}
// CHECK: expected 'dst' to have shape [1, 4] (one row of 'data'), found [8, 4]

// -----

// A product has the shape of its factors.
nki.kernel @k() {
  %f = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  %wide = nki.alloc : !nki.tensor<float32[8, 16], sbuf>
  nki.nc_matmul(dst = %f, stationary = %f, moving = %wide)
  nki.return None
}
// CHECK: expected 'dst' to have shape [4, 16] (stationary.T @ moving), found [8, 4]

// -----

// A transpose swaps the dimensions.
nki.kernel @k() {
  %f = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  nki.nc_transpose(dst = %f, data = %f)
  nki.return None
}
// CHECK: expected 'dst' to have shape [4, 8] ('data' transposed), found [8, 4]

// -----

// The eight largest are of at least eight.
nki.kernel @k() {
  %f = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  %wide = nki.alloc : !nki.tensor<float32[8, 16], sbuf>
  nki.max8(dst = %wide[0:8, 0:8], src = %f)
  nki.return None
}
// CHECK: expected 8 to 16384 elements in each partition of 'src', found 4

// -----

// The count needs a column.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.nonzero_with_count(dst = %a, src = %a)
  nki.return None
}
// CHECK: expected 'dst' to have shape [8, 5] ('src' and a count), found [8, 4]

// -----

// A gather has an index for each result.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.nc_n_gather(dst = %a, data = %a, indices = %b)
  nki.return None
}
// CHECK: expected 'indices' to have shape [8, 4] (that of 'dst'), found [8, 2]

// -----

// A shuffle names 32 partitions.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.nc_stream_shuffle(dst = %a, src = %a, shuffle_mask = [0, 1])
  nki.return None
}
// CHECK: expected 32 partition numbers in 'shuffle_mask', found (0, 1)

// -----

// Python's spelling is a string here, which would count as true.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<float32[8, 8], sbuf>
  %b = nki.alloc : !nki.tensor<float32[8, 8], psum>
  nki.nc_matmul(dst = %b, stationary = %a, moving = %a, accumulate = False)
  nki.return None
}
// CHECK: expected a boolean for 'accumulate', found 'False'

// -----

// Lists hold numbers.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<float32[8, 8], sbuf>
  nki.dma_compute(dst = %a, srcs = [%a, %a], reduce_op = add, scales = [1.0, one])
  nki.return None
}
// CHECK: expected a number or a list of numbers for 'scales', found (1.0, 'one')
