// RUN: gpsimd-opt %s --split-input-file -p raise-accumulations,map-hbm | filecheck %s

// The one list that the table names runs from cell 7 back to cell 1.
nki.kernel @k(%postings: !nki.tensor<uint32[6], hbm>, %table: !nki.tensor<int32[2, 2], hbm>, %query: !nki.tensor<int32[1, 1], hbm>) {
  nki.frozen %postings = [1, 18, 51, 116, 21, 38]
  nki.frozen %table = [0, 3, 0, 0]
  %blank = nki.alloc : !nki.tensor<float32[2, 4], sbuf>
  nki.memset(dst = %blank, value = 0.0)
  %scores = nki.alloc : !nki.tensor<float32[2, 4], shared_hbm>
  nki.dma_copy(dst = %scores, src = %blank)
  %term = nki.alloc : !nki.tensor<int32[1, 1], sbuf>
  nki.dma_copy(dst = %term, src = %query)
  %row = nki.alloc : !nki.tensor<int32[1, 2], sbuf>
  nki.dma_copy(dst = %row, src = ap(%table, [[2, 1], [1, 2]], scalar_offset = %term below 2 by 8 bytes))
  %begin = nki.register_alloc
  %end = nki.register_alloc
  nki.register_load(dst = %begin, src = %row[0:1, 0:1])
  nki.register_load(dst = %end, src = %row[0:1, 1:2])
  nki.fori_loop(lower = %begin, upper = %end) do {
  ^bb0(%i: !nki.register):
    %number = nki.alloc : !nki.tensor<int32[1, 1], sbuf>
    nki.register_store(dst = %number, src = %i)
    %packed = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
    nki.dma_copy(dst = %packed, src = ap(%postings, [[1, 2], [1, 1]], scalar_offset = %number below 3 by 8 bytes))
    %cell = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
    nki.tensor_scalar(dst = %cell, data = %packed, op0 = right_shift, operand0 = 4)
    nki.tensor_scalar(dst = %packed, data = %packed, op0 = bitwise_and, operand0 = 15)
    nki.dma_compute(dst = ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), srcs = [ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), %packed], reduce_op = add)
  }
  nki.return %scores
}
// CHECK-NOT: gp_hbm
// CHECK:     the cells of a list must ascend, for each core to find its own, but entry 3 has 7 and the next has 1

// -----

// Adding to 0.1 rounds at every step.
nki.kernel @k(%postings: !nki.tensor<uint32[6], hbm>, %table: !nki.tensor<int32[2, 2], hbm>, %query: !nki.tensor<int32[1, 1], hbm>) {
  nki.frozen %postings = [1, 18, 51, 116, 21, 38]
  nki.frozen %table = [0, 2, 2, 3]
  %blank = nki.alloc : !nki.tensor<float32[2, 4], sbuf>
  nki.memset(dst = %blank, value = 0.1)
  %scores = nki.alloc : !nki.tensor<float32[2, 4], shared_hbm>
  nki.dma_copy(dst = %scores, src = %blank)
  %term = nki.alloc : !nki.tensor<int32[1, 1], sbuf>
  nki.dma_copy(dst = %term, src = %query)
  %row = nki.alloc : !nki.tensor<int32[1, 2], sbuf>
  nki.dma_copy(dst = %row, src = ap(%table, [[2, 1], [1, 2]], scalar_offset = %term below 2 by 8 bytes))
  %begin = nki.register_alloc
  %end = nki.register_alloc
  nki.register_load(dst = %begin, src = %row[0:1, 0:1])
  nki.register_load(dst = %end, src = %row[0:1, 1:2])
  nki.fori_loop(lower = %begin, upper = %end) do {
  ^bb0(%i: !nki.register):
    %number = nki.alloc : !nki.tensor<int32[1, 1], sbuf>
    nki.register_store(dst = %number, src = %i)
    %packed = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
    nki.dma_copy(dst = %packed, src = ap(%postings, [[1, 2], [1, 1]], scalar_offset = %number below 3 by 8 bytes))
    %cell = nki.alloc : !nki.tensor<uint32[2, 1], sbuf>
    nki.tensor_scalar(dst = %cell, data = %packed, op0 = right_shift, operand0 = 4)
    nki.tensor_scalar(dst = %packed, data = %packed, op0 = bitwise_and, operand0 = 15)
    nki.dma_compute(dst = ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), srcs = [ap(%scores, [[1, 2], [1, 1]], vector_offset = %cell below 8 by 4 bytes), %packed], reduce_op = add)
  }
  nki.return %scores
}
// CHECK-NOT: gp_hbm
// CHECK:     the cells are not known to start at 0
