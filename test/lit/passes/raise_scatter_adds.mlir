// RUN: gpsimd-opt %s -p 'raise-scatter-adds,select-idioms{offload=always}' | filecheck %s

// Two tiles that share their storage become one load of each input, and one pass over the table.
nki.kernel @counts(%table: !nki.tensor<float32[100, 1], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 1], hbm>) {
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
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[1, 8], [1, 1]], vector_offset = %column below 100 by 4 bytes), src = %rows)
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 8], [1, 1]], offset = 8))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 8], [1, 8]], offset = 8))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 8], [0, 8]]), op = equal)
  nki.dma_copy(dst = %amounts, src = %updates[8:16, 0:1])
  nki.nc_matmul(dst = %totals, stationary = %same, moving = %amounts, accumulate = false)
  nki.dma_copy(dst = %rows, src = ap(%table, [[1, 8], [1, 1]], vector_offset = %column below 100 by 4 bytes))
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[1, 8], [1, 1]], vector_offset = %column below 100 by 4 bytes), src = %rows)
  nki.return %table
}
// CHECK-LABEL: @counts
// CHECK-NOT:   nki.nc_matmul
// CHECK:       nki.dma_copy({{.*}}src = ap(%targets, {{.+}}1, 16], [1, 1]]))
// CHECK-NEXT:  nki.dma_copy({{.*}}src = %updates)
// CHECK:       gpsimd.call {{.*}}"--assume any-sum-order", "--assume masked-is-zero"
// CHECK:       nki.dma_copy({{.*}}src = %table)
// CHECK:       nki.dma_copy(dst = %table,
// CHECK-NEXT:  nki.return
// CHECK:       irregular.scatter_add {{.*}}rows = 100, width = 1, padding = 112, checked = true
