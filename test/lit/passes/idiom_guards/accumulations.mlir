// RUN: gpsimd-opt %s --split-input-file -p 'raise-accumulations,select-idioms{offload=always}' | filecheck %s

// Each later kernel differs from this one in one respect.
nki.kernel @plain(%postings: !nki.tensor<uint32[4], hbm>) {
  nki.frozen %postings = [1, 18, 51, 116]
  %blank = nki.alloc : !nki.tensor<float32[2, 4], sbuf>
  %scores = nki.alloc : !nki.tensor<float32[2, 4], shared_hbm>
  %packed = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
  %cell = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
  nki.memset(dst = %blank, value = 0.0)
  nki.dma_copy(dst = %scores, src = %blank)
  nki.fori_loop(lower = 0, upper = 2) do {
  ^bb0(%i: !nki.register):
    nki.dma_copy(dst = %packed, src = ap(%postings, [[1, 2], [1, 1]], scalar_offset = %i below 2 by 8 bytes))
    nki.tensor_scalar(dst = %cell, data = %packed, op0 = right_shift, operand0 = 4)
    nki.tensor_scalar(dst = %packed, data = %packed, op0 = bitwise_and, operand0 = 15)
    nki.dma_compute(dst = ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), srcs = [ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), %packed], reduce_op = add)
  }
  nki.return %scores
}
// CHECK-LABEL: nki.kernel @plain
// CHECK:       gpsimd.call

// -----

// An instruction of the loop is in a no_reorder block.
nki.kernel @pinned(%postings: !nki.tensor<uint32[4], hbm>) {
  nki.frozen %postings = [1, 18, 51, 116]
  %blank = nki.alloc : !nki.tensor<float32[2, 4], sbuf>
  %scores = nki.alloc : !nki.tensor<float32[2, 4], shared_hbm>
  %packed = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
  %cell = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
  nki.memset(dst = %blank, value = 0.0)
  nki.dma_copy(dst = %scores, src = %blank)
  nki.fori_loop(lower = 0, upper = 2) do {
  ^bb0(%i: !nki.register):
    nki.dma_copy(dst = %packed, src = ap(%postings, [[1, 2], [1, 1]], scalar_offset = %i below 2 by 8 bytes))
    nki.tensor_scalar(dst = %cell, data = %packed, op0 = right_shift, operand0 = 4)
    nki.tensor_scalar(dst = %packed, data = %packed, op0 = bitwise_and, operand0 = 15) {no_reorder = "first"}
    nki.dma_compute(dst = ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), srcs = [ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), %packed], reduce_op = add)
  }
  nki.return %scores
}
// CHECK-LABEL: nki.kernel @pinned(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}its order is pinned

// -----

// The loop reads its block through an index.
nki.kernel @indirect(%postings: !nki.tensor<uint32[4], hbm>) {
  nki.frozen %postings = [1, 18, 51, 116]
  %blank = nki.alloc : !nki.tensor<float32[2, 4], sbuf>
  %scores = nki.alloc : !nki.tensor<float32[2, 4], shared_hbm>
  %packed = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
  %cell = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
  nki.memset(dst = %blank, value = 0.0)
  nki.dma_copy(dst = %scores, src = %blank)
  %lanes = nki.alloc : !nki.tensor<uint16[2, 1], sbuf>
  nki.memset(dst = %lanes, value = 0)
  nki.fori_loop(lower = 0, upper = 2) do {
  ^bb0(%i: !nki.register):
    nki.dma_copy(dst = %packed, src = ap(%postings, [[1, 2], [1, 1]], scalar_offset = %i below 2 by 8 bytes))
    nki.tensor_scalar(dst = %cell, data = ap(%packed, [[1, 2], [0, 1]], lane_offset = %lanes below 1 by 4 bytes), op0 = right_shift, operand0 = 4)
    nki.tensor_scalar(dst = %packed, data = %packed, op0 = bitwise_and, operand0 = 15)
    nki.dma_compute(dst = ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), srcs = [ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), %packed], reduce_op = add)
  }
  nki.return %scores
}
// CHECK-LABEL: nki.kernel @indirect(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}a tensor_scalar that does more

// -----

// This type has no 0 for the cells to start at.
nki.kernel @no_zero(%postings: !nki.tensor<uint32[4], hbm>) {
  nki.frozen %postings = [1, 18, 51, 116]
  %blank = nki.alloc : !nki.tensor<float8_e8m0fnu[2, 4], sbuf>
  %scores = nki.alloc : !nki.tensor<float32[2, 4], shared_hbm>
  %packed = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
  %cell = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
  nki.memset(dst = %blank, value = 0.0)
  nki.dma_copy(dst = %scores, src = %blank)
  nki.fori_loop(lower = 0, upper = 2) do {
  ^bb0(%i: !nki.register):
    nki.dma_copy(dst = %packed, src = ap(%postings, [[1, 2], [1, 1]], scalar_offset = %i below 2 by 8 bytes))
    nki.tensor_scalar(dst = %cell, data = %packed, op0 = right_shift, operand0 = 4)
    nki.tensor_scalar(dst = %packed, data = %packed, op0 = bitwise_and, operand0 = 15)
    nki.dma_compute(dst = ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), srcs = [ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), %packed], reduce_op = add)
  }
  nki.return %scores
}
// CHECK-LABEL: nki.kernel @no_zero(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}not known to start at 0

// -----

// The cells start as the sum over all ranks.
nki.kernel @collective(%postings: !nki.tensor<uint32[4], hbm>) {
  nki.frozen %postings = [1, 18, 51, 116]
  %blank = nki.alloc : !nki.tensor<float32[2, 4], sbuf>
  %scores = nki.alloc : !nki.tensor<float32[2, 4], shared_hbm>
  %packed = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
  %cell = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
  nki.memset(dst = %blank, value = 0.0)
  nki.dma_copy(dst = %scores, src = %blank)
  %others = nki.alloc : !nki.tensor<float32[2, 4], shared_hbm>
  nki.all_reduce(srcs = [%others], dsts = [%scores], replica_group = [[0, 1]], op = add)
  nki.fori_loop(lower = 0, upper = 2) do {
  ^bb0(%i: !nki.register):
    nki.dma_copy(dst = %packed, src = ap(%postings, [[1, 2], [1, 1]], scalar_offset = %i below 2 by 8 bytes))
    nki.tensor_scalar(dst = %cell, data = %packed, op0 = right_shift, operand0 = 4)
    nki.tensor_scalar(dst = %packed, data = %packed, op0 = bitwise_and, operand0 = 15)
    nki.dma_compute(dst = ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), srcs = [ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), %packed], reduce_op = add)
  }
  nki.return %scores
}
// CHECK-LABEL: nki.kernel @collective(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}not known to start at 0

// -----

// The cells are written over the block.
nki.kernel @aliased(%postings: !nki.tensor<uint32[4], hbm>) {
  nki.frozen %postings = [1, 18, 51, 116]
  nki.assume "placed-tiles"
  %blank = nki.alloc : !nki.tensor<float32[2, 4], sbuf>
  %scores = nki.alloc : !nki.tensor<float32[2, 4], shared_hbm>
  %packed = nki.alloc at <[0, 0]> : !nki.tensor<uint32[2, 1], sbuf>
  %cell = nki.alloc at <[0, 0]> : !nki.tensor<uint32[2, 1], sbuf>
  nki.memset(dst = %blank, value = 0.0)
  nki.dma_copy(dst = %scores, src = %blank)
  nki.fori_loop(lower = 0, upper = 2) do {
  ^bb0(%i: !nki.register):
    nki.dma_copy(dst = %packed, src = ap(%postings, [[1, 2], [1, 1]], scalar_offset = %i below 2 by 8 bytes))
    nki.tensor_scalar(dst = %cell, data = %packed, op0 = right_shift, operand0 = 4)
    nki.tensor_scalar(dst = %packed, data = %packed, op0 = bitwise_and, operand0 = 15)
    nki.dma_compute(dst = ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), srcs = [ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), %packed], reduce_op = add)
  }
  nki.return %scores
}
// CHECK-LABEL: nki.kernel @aliased(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}places tiles by hand
