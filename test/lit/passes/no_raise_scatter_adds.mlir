// RUN: gpsimd-opt %s --split-input-file -p raise-scatter-adds | filecheck %s

// The sums would be reordered.
nki.kernel @not_assumed(%table: !nki.tensor<float32[100, 1], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 1], hbm>) {
  %column = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %across = nki.alloc : !nki.tensor<int32[8, 8], sbuf>
  %same = nki.alloc : !nki.tensor<float32[8, 8], sbuf>
  %amounts = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[8, 1], psum>
  %rows = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 8], [1, 1]]))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 8], [1, 8]]))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 8], [0, 8]]), op = equal)
  nki.dma_copy(dst = %amounts, src = %updates[0:8, 0:1])
  nki.nc_matmul(dst = %totals, stationary = %same, moving = %amounts, accumulate = false)
  nki.dma_copy(dst = %rows, src = ap(%table, [[1, 8], [1, 1]], vector_offset = %column below 100 by 4 bytes))
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[1, 8], [1, 1]], vector_offset = %column below 100 by 4 bytes), src = %rows)
  nki.return %table
}
// CHECK-LABEL: @not_assumed
// CHECK-NOT:   only_if
// CHECK:       irregular.declined{{.*}}--assume any-sum-order --assume masked-is-zero

// -----

// The matrix is not one of equality.
nki.kernel @ordered(%table: !nki.tensor<float32[100, 1], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 1], hbm>) {
  nki.assume "any-sum-order"
  nki.assume "masked-is-zero"
  %column = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %across = nki.alloc : !nki.tensor<int32[8, 8], sbuf>
  %same = nki.alloc : !nki.tensor<float32[8, 8], sbuf>
  %amounts = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[8, 1], psum>
  %rows = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 8], [1, 1]]))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 8], [1, 8]]))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 8], [0, 8]]), op = less_equal)
  nki.dma_copy(dst = %amounts, src = %updates[0:8, 0:1])
  nki.nc_matmul(dst = %totals, stationary = %same, moving = %amounts, accumulate = false)
  nki.dma_copy(dst = %rows, src = ap(%table, [[1, 8], [1, 1]], vector_offset = %column below 100 by 4 bytes))
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[1, 8], [1, 1]], vector_offset = %column below 100 by 4 bytes), src = %rows)
  nki.return %table
}
// CHECK-LABEL: @ordered
// CHECK-NOT:   {{only_if|irregular.declined}}

// -----

// The old rows are a result too.
nki.kernel @logged(%table: !nki.tensor<float32[100, 1], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 1], hbm>) {
  nki.assume "any-sum-order"
  nki.assume "masked-is-zero"
  %column = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %across = nki.alloc : !nki.tensor<int32[8, 8], sbuf>
  %same = nki.alloc : !nki.tensor<float32[8, 8], sbuf>
  %amounts = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[8, 1], psum>
  %rows = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 8], [1, 1]]))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 8], [1, 8]]))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 8], [0, 8]]), op = equal)
  nki.dma_copy(dst = %amounts, src = %updates[0:8, 0:1])
  nki.nc_matmul(dst = %totals, stationary = %same, moving = %amounts, accumulate = false)
  nki.dma_copy(dst = %rows, src = ap(%table, [[1, 8], [1, 1]], vector_offset = %column below 100 by 4 bytes))
  nki.dma_copy(dst = %updates[0:8, 0:1], src = %rows)
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[1, 8], [1, 1]], vector_offset = %column below 100 by 4 bytes), src = %rows)
  nki.return %table
}
// CHECK-LABEL: @logged
// CHECK-NOT:   only_if
// CHECK:       irregular.declined{{.*}}used for something else too
