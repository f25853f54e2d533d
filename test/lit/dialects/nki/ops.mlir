// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

nki.kernel @everything(%table: !nki.tensor<int32[4, 2], hbm>, %ids: !nki.tensor<int32[8, 1], hbm>, row_1 = %row: !nki.tensor<float32[1, 3], hbm>, scale = 2.5, mode = "a b") {
  nki.frozen %table = [0, 1, 2, 3, 4, 5, 6, -7]
  nki.frozen %row sha256 "00ff"
  nki.range %ids in [0, 3]
  nki.assume "uint32-wraps"
  %weights = nki.constant : !nki.tensor<float32[1, 2], hbm> = [0.5, -inf]
  %index = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %rows = nki.alloc "rows" at <[0, 64]> : !nki.tensor<int32[8, 2], sbuf>
  %out = nki.alloc {note = 1 : i32} : !nki.tensor<int32[8, 2], shared_hbm>
  nki.dma_copy(dst = %index, src = %ids, dge_mode = none, name = "load ids")
  nki.dma_copy(dst = %rows, src = ap(%table, [[2, 8], [1, 2]], vector_offset = %index below 4 by 8 bytes), oob_mode = skip)
  nki.tensor_scalar(dst = %rows[0:8, 1:2], data = ap(%index, [[1, 8], [1, 1]], dtype = uint32), op0 = multiply, operand0 = 1.0e-07, op1 = maximum, operand1 = -0.0)
  nki.iota(dst = ap(%rows, [[2, 8], [-1, 2]], offset = 1), pattern = [[1, 2]], channel_multiplier = 2)
  nki.dma_compute(dst = %out, srcs = [%out, %rows], reduce_op = add)
  %count = nki.register_alloc = <3>
  nki.fori_loop(lower = 0, upper = %count) do {
  ^bb0(%i: !nki.register):
    nki.dma_copy(dst = %rows[0:1, 0:2], src = ap(%table, [[2, 1], [1, 2]], scalar_offset = %i below 4 by 8 bytes))
  }
  nki.while_loop(init = %count) do {
  ^bb0(%condition: !nki.register):
    %next = nki.register_alloc
    nki.register_load(dst = %next, src = %index[0:1, 0:1])
    nki.yield %next
  }
  nki.return [%out, %ids]
}

// CHECK:      nki.kernel @everything(%table: !nki.tensor<int32[4, 2], hbm>, %ids: !nki.tensor<int32[8, 1], hbm>, row_1 = %row: !nki.tensor<float32[1, 3], hbm>, scale = 2.5, mode = "a b") {
// CHECK-NEXT:   nki.frozen %table = [0, 1, 2, 3, 4, 5, 6, -7]
// CHECK-NEXT:   nki.frozen %row sha256 "00ff"
// CHECK-NEXT:   nki.range %ids in [0, 3]
// CHECK-NEXT:   nki.assume "uint32-wraps"
// CHECK-NEXT:   %weights = nki.constant : !nki.tensor<float32[1, 2], hbm> = [0.5, -inf]
// CHECK-NEXT:   %index = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
// CHECK-NEXT:   %rows = nki.alloc "rows" at <[0, 64]> : !nki.tensor<int32[8, 2], sbuf>
// CHECK-NEXT:   %out = nki.alloc {note = 1 : i32} : !nki.tensor<int32[8, 2], shared_hbm>
// CHECK-NEXT:   nki.dma_copy(dst = %index, src = %ids, dge_mode = none, name = "load ids")
// CHECK-NEXT:   nki.dma_copy(dst = %rows, src = ap(%table, [[2, 8], [1, 2]], vector_offset = %index below 4 by 8 bytes), oob_mode = skip)
// CHECK-NEXT:   nki.tensor_scalar(dst = %rows[0:8, 1:2], data = ap(%index, [[1, 8], [1, 1]], dtype = uint32), op0 = multiply, operand0 = 1.0e-07, op1 = maximum, operand1 = -0.0)
// CHECK-NEXT:   nki.iota(dst = ap(%rows, [[2, 8], [-1, 2]], offset = 1), pattern = [[1, 2]], channel_multiplier = 2)
// CHECK-NEXT:   nki.dma_compute(dst = %out, srcs = [%out, %rows], reduce_op = add)
// CHECK-NEXT:   %count = nki.register_alloc = <3>
// CHECK-NEXT:   nki.fori_loop(lower = 0, upper = %count) do {
// CHECK-NEXT:   ^bb0(%i: !nki.register):
// CHECK-NEXT:     nki.dma_copy(dst = %rows[0:1, 0:2], src = ap(%table, [[2, 1], [1, 2]], scalar_offset = %i below 4 by 8 bytes))
// CHECK-NEXT:   }
// CHECK-NEXT:   nki.while_loop(init = %count) do {
// CHECK-NEXT:   ^bb0(%condition: !nki.register):
// CHECK-NEXT:     %next = nki.register_alloc
// CHECK-NEXT:     nki.register_load(dst = %next, src = %index[0:1, 0:1])
// CHECK-NEXT:     nki.yield %next
// CHECK-NEXT:   }
// CHECK-NEXT:   nki.return [%out, %ids]
// CHECK-NEXT: }
