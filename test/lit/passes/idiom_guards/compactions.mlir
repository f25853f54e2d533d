// RUN: gpsimd-opt %s --split-input-file -p 'raise-compactions,select-idioms{offload=always}' | filecheck %s

// Each later kernel differs from this one in one respect.
nki.kernel @plain(%ids: !nki.tensor<int32[16, 1], hbm>, %table: !nki.tensor<float32[50, 4], hbm>, %out: !nki.tensor<float32[16, 4], hbm>) {
  nki.assume "masked-is-zero"
  %index = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %mask = nki.alloc : !nki.tensor<float32[16, 1], sbuf>
  %rows = nki.alloc : !nki.tensor<float32[16, 4], sbuf>
  %kept = nki.alloc : !nki.tensor<float32[16, 4], sbuf>
  nki.dma_copy(dst = %index, src = %ids)
  nki.tensor_scalar(dst = %mask, data = %index, op0 = less, operand0 = 5)
  nki.dma_copy(dst = %rows, src = ap(%table, [[4, 16], [1, 4]], vector_offset = %index below 50 by 16 bytes))
  nki.tensor_scalar(dst = %kept, data = %rows, op0 = multiply, operand0 = %mask)
  nki.dma_copy(dst = %out, src = %kept)
  nki.return %out
}
// CHECK-LABEL: nki.kernel @plain
// CHECK:       gpsimd.call

// -----

// The gather is in a no_reorder block.
nki.kernel @pinned(%ids: !nki.tensor<int32[16, 1], hbm>, %table: !nki.tensor<float32[50, 4], hbm>, %out: !nki.tensor<float32[16, 4], hbm>) {
  nki.assume "masked-is-zero"
  %index = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %mask = nki.alloc : !nki.tensor<float32[16, 1], sbuf>
  %rows = nki.alloc : !nki.tensor<float32[16, 4], sbuf>
  %kept = nki.alloc : !nki.tensor<float32[16, 4], sbuf>
  nki.dma_copy(dst = %index, src = %ids)
  nki.tensor_scalar(dst = %mask, data = %index, op0 = less, operand0 = 5)
  nki.dma_copy(dst = %rows, src = ap(%table, [[4, 16], [1, 4]], vector_offset = %index below 50 by 16 bytes)) {no_reorder = "first"}
  nki.tensor_scalar(dst = %kept, data = %rows, op0 = multiply, operand0 = %mask)
  nki.dma_copy(dst = %out, src = %kept)
  nki.return %out
}
// CHECK-LABEL: nki.kernel @pinned(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}its order is pinned

// -----

// One column of each row is stored four times.
nki.kernel @indirect(%ids: !nki.tensor<int32[16, 1], hbm>, %table: !nki.tensor<float32[50, 4], hbm>, %out: !nki.tensor<float32[16, 4], hbm>) {
  nki.assume "masked-is-zero"
  %index = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %mask = nki.alloc : !nki.tensor<float32[16, 1], sbuf>
  %rows = nki.alloc : !nki.tensor<float32[16, 4], sbuf>
  %kept = nki.alloc : !nki.tensor<float32[16, 4], sbuf>
  %lanes = nki.alloc : !nki.tensor<uint16[16, 1], sbuf>
  nki.memset(dst = %lanes, value = 0)
  nki.dma_copy(dst = %index, src = %ids)
  nki.tensor_scalar(dst = %mask, data = %index, op0 = less, operand0 = 5)
  nki.dma_copy(dst = %rows, src = ap(%table, [[4, 16], [1, 4]], vector_offset = %index below 50 by 16 bytes))
  nki.tensor_scalar(dst = %kept, data = ap(%rows, [[4, 16], [0, 4]], lane_offset = %lanes below 4 by 4 bytes), op0 = multiply, operand0 = %mask)
  nki.dma_copy(dst = %out, src = %kept)
  nki.return %out
}
// CHECK-LABEL: nki.kernel @indirect(
// CHECK-NOT:   gpsimd.call

// -----

// The rows may be rounded on their way.
nki.kernel @tfloat32(%ids: !nki.tensor<int32[16, 1], hbm>, %table: !nki.tensor<float32[50, 4], hbm>, %out: !nki.tensor<float32[16, 4], hbm>) {
  nki.assume "masked-is-zero"
  %index = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %mask = nki.alloc : !nki.tensor<float32[16, 1], sbuf>
  %rows = nki.alloc : !nki.tensor<float32[16, 4], sbuf>
  %kept = nki.alloc : !nki.tensor<tfloat32[16, 4], sbuf>
  nki.dma_copy(dst = %index, src = %ids)
  nki.tensor_scalar(dst = %mask, data = %index, op0 = less, operand0 = 5)
  nki.dma_copy(dst = %rows, src = ap(%table, [[4, 16], [1, 4]], vector_offset = %index below 50 by 16 bytes))
  nki.tensor_scalar(dst = %kept, data = %rows, op0 = multiply, operand0 = %mask)
  nki.dma_copy(dst = %out, src = %kept)
  nki.return %out
}
// CHECK-LABEL: nki.kernel @tfloat32(
// CHECK-NOT:   gpsimd.call

// -----

// A miss is not 0 in this type.
nki.kernel @no_zero(%ids: !nki.tensor<int32[16, 1], hbm>, %table: !nki.tensor<float32[50, 4], hbm>, %out: !nki.tensor<float32[16, 4], hbm>) {
  nki.assume "masked-is-zero"
  %index = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %mask = nki.alloc : !nki.tensor<float32[16, 1], sbuf>
  %rows = nki.alloc : !nki.tensor<float32[16, 4], sbuf>
  %kept = nki.alloc : !nki.tensor<float8_e8m0fnu[16, 4], sbuf>
  nki.dma_copy(dst = %index, src = %ids)
  nki.tensor_scalar(dst = %mask, data = %index, op0 = less, operand0 = 5)
  nki.dma_copy(dst = %rows, src = ap(%table, [[4, 16], [1, 4]], vector_offset = %index below 50 by 16 bytes))
  nki.tensor_scalar(dst = %kept, data = %rows, op0 = multiply, operand0 = %mask)
  nki.dma_copy(dst = %out, src = %kept)
  nki.return %out
}
// CHECK-LABEL: nki.kernel @no_zero(
// CHECK-NOT:   gpsimd.call

// -----

// Another gather has an index tile of several columns.
nki.kernel @several_columns(%ids: !nki.tensor<int32[16, 1], hbm>, %table: !nki.tensor<float32[50, 4], hbm>, %out: !nki.tensor<float32[16, 4], hbm>) {
  nki.assume "masked-is-zero"
  %index = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %mask = nki.alloc : !nki.tensor<float32[16, 1], sbuf>
  %rows = nki.alloc : !nki.tensor<float32[16, 4], sbuf>
  %kept = nki.alloc : !nki.tensor<float32[16, 4], sbuf>
  nki.dma_copy(dst = %index, src = %ids)
  nki.tensor_scalar(dst = %mask, data = %index, op0 = less, operand0 = 5)
  nki.dma_copy(dst = %rows, src = ap(%table, [[4, 16], [1, 4]], vector_offset = %index below 50 by 16 bytes))
  nki.tensor_scalar(dst = %kept, data = %rows, op0 = multiply, operand0 = %mask)
  nki.dma_copy(dst = %out, src = %kept)
  %pairs = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.memset(dst = %pairs, value = 0)
  %more = nki.alloc : !nki.tensor<float32[8, 2, 4], sbuf>
  nki.dma_copy(dst = %more, src = ap(%table, [[4, 16], [1, 4]], vector_offset = %pairs below 50 by 16 bytes))
  nki.return %out
}
// CHECK-LABEL: nki.kernel @several_columns(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}several columns
