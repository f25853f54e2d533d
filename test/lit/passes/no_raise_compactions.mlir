// RUN: gpsimd-opt %s --split-input-file -p raise-compactions | filecheck %s

// A miss would lose the sign of its zeros.
nki.kernel @not_assumed(%ids: !nki.tensor<int32[8, 1], hbm>, %table: !nki.tensor<float32[50, 4], hbm>, %out: !nki.tensor<float32[8, 4], hbm>) {
  %index = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %mask = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %rows = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  nki.dma_copy(dst = %index, src = %ids)
  nki.tensor_scalar(dst = %mask, data = %index, op0 = less, operand0 = 5)
  nki.dma_copy(dst = %rows, src = ap(%table, [[4, 8], [1, 4]], vector_offset = %index below 50 by 16 bytes))
  nki.tensor_scalar(dst = %rows, data = %rows, op0 = multiply, operand0 = %mask)
  nki.dma_copy(dst = %out, src = %rows)
  nki.return %out
}
// CHECK-LABEL: @not_assumed
// CHECK-NOT:   only_if
// CHECK:       irregular.declined{{.*}}--assume masked-is-zero

// -----

// A weight is no mask.
nki.kernel @weighted(%ids: !nki.tensor<int32[8, 1], hbm>, %table: !nki.tensor<float32[50, 4], hbm>, %out: !nki.tensor<float32[8, 4], hbm>) {
  nki.assume "masked-is-zero"
  %index = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %mask = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %rows = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  nki.dma_copy(dst = %index, src = %ids)
  nki.tensor_scalar(dst = %mask, data = %index, op0 = subtract, operand0 = 5)
  nki.dma_copy(dst = %rows, src = ap(%table, [[4, 8], [1, 4]], vector_offset = %index below 50 by 16 bytes))
  nki.tensor_scalar(dst = %rows, data = %rows, op0 = multiply, operand0 = %mask)
  nki.dma_copy(dst = %out, src = %rows)
  nki.return %out
}
// CHECK-LABEL: @weighted
// CHECK-NOT:   only_if
// CHECK:       irregular.declined{{.*}}not proven to be 0 or 1

// -----

// Adding a mask leaves every row needed.
nki.kernel @added(%ids: !nki.tensor<int32[8, 1], hbm>, %table: !nki.tensor<float32[50, 4], hbm>, %out: !nki.tensor<float32[8, 4], hbm>) {
  nki.assume "masked-is-zero"
  %index = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %mask = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %rows = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  nki.dma_copy(dst = %index, src = %ids)
  nki.tensor_scalar(dst = %mask, data = %index, op0 = less, operand0 = 5)
  nki.dma_copy(dst = %rows, src = ap(%table, [[4, 8], [1, 4]], vector_offset = %index below 50 by 16 bytes))
  nki.tensor_scalar(dst = %rows, data = %rows, op0 = add, operand0 = %mask)
  nki.dma_copy(dst = %out, src = %rows)
  nki.return %out
}
// CHECK-LABEL: @added
// CHECK-NOT:   {{only_if|irregular.declined}}
