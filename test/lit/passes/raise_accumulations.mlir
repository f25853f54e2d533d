// RUN: gpsimd-opt %s -p raise-accumulations | gpsimd-opt | filecheck %s --check-prefix PROPOSED
// RUN: gpsimd-opt %s -p 'raise-accumulations,select-idioms{offload=always},map-hbm' | gpsimd-opt | filecheck %s

// Two sorted lists of `cell << 4 | weight`. No sum passes 6, so bytes hold them.
nki.kernel @k(%postings: !nki.tensor<uint32[6], hbm>, %table: !nki.tensor<int32[2, 2], hbm>, %query: !nki.tensor<int32[1, 1], hbm>) {
  nki.frozen %postings = [1, 18, 51, 116, 21, 38]
  nki.frozen %table = [0, 2, 2, 3]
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
// PROPOSED:   %gp_hbm = nki.alloc {gp_hbm, only_if = "accumulate0"}
// PROPOSED:   gpsimd.call @accumulate0
// PROPOSED:   nki.fori_loop(lower = %begin, upper = %end) {unless = ["accumulate0"]}

// CHECK:      nki.kernel @k({{.*}}, %gp_hbm: !nki.tensor<int32[1, 16], hbm>)
// CHECK-NOT:    %blank
// CHECK:        nki.dma_copy(dst = %addresses, src = %gp_hbm)
// CHECK:        nki.dma_copy(dst = {{.*}}%bounds{{.*}}, src = {{.*}}%postings
// CHECK:        nki.tensor_copy(dst = %bounds[0:1, 2:4], src = %row
// CHECK-NOT:    nki.register
// CHECK:        gpsimd.call @{{.*}} ins(%addresses, %bounds) outs(%sums) {{.*}}hbm = #nki.literal<[postings]>
// CHECK-NOT:    nki.fori_loop
// CHECK:        nki.tensor_copy(dst = %cells, src = %sums
// CHECK-NEXT:   nki.dma_copy(dst = ap(%scores, {{.*}}), src = %cells)
// CHECK:      irregular.accumulate {{.*}} -> (!nki.tensor<uint8[8, 1], sbuf>)
// CHECK-SAME:   cell = [0, 6, 32, 1, 0, 4, 268435455], weight = [0, 6, 32, 1, 0, 0, 15], lists = {{\[}}[0, 2, 3, 2]], cells = 8
