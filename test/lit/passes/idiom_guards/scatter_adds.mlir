// RUN: gpsimd-opt %s --split-input-file -p 'raise-scatter-adds,select-idioms{offload=always}' | filecheck %s

// Each later kernel differs from this one in one respect.
nki.kernel @plain(%table: !nki.tensor<float32[100, 2], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 2], hbm>) {
  nki.assume "any-sum-order"
  nki.assume "masked-is-zero"
  %column = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %across = nki.alloc : !nki.tensor<int32[16, 16], sbuf>
  %same = nki.alloc : !nki.tensor<float32[16, 16], sbuf>
  %amounts = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[16, 2], psum>
  %rows = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 16], [1, 1]]))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 16], [1, 16]]))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 16], [0, 16]]), op = equal)
  nki.dma_copy(dst = %amounts, src = %updates)
  nki.nc_matmul(dst = %totals, stationary = %same, moving = %amounts, accumulate = false)
  nki.dma_copy(dst = %rows, src = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes))
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes), src = %rows)
  nki.return %table
}
// CHECK-LABEL: nki.kernel @plain
// CHECK:       gpsimd.call

// -----

// The product is in a no_reorder block, so it stays and only the table's part goes.
nki.kernel @pinned(%table: !nki.tensor<float32[100, 2], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 2], hbm>) {
  nki.assume "any-sum-order"
  nki.assume "masked-is-zero"
  %column = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %across = nki.alloc : !nki.tensor<int32[16, 16], sbuf>
  %same = nki.alloc : !nki.tensor<float32[16, 16], sbuf>
  %amounts = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[16, 2], psum>
  %rows = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 16], [1, 1]]))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 16], [1, 16]]))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 16], [0, 16]]), op = equal)
  nki.dma_copy(dst = %amounts, src = %updates)
  nki.nc_matmul(dst = %totals, stationary = %same, moving = %amounts, accumulate = false) {no_reorder = "first"}
  nki.dma_copy(dst = %rows, src = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes))
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes), src = %rows)
  nki.return %table
}
// CHECK-LABEL: nki.kernel @pinned(
// CHECK:       nki.nc_matmul({{.*}}no_reorder
// CHECK:       gpsimd.call

// -----

// The scatter is in a no_reorder block.
nki.kernel @pinned_scatter(%table: !nki.tensor<float32[100, 2], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 2], hbm>) {
  nki.assume "any-sum-order"
  nki.assume "masked-is-zero"
  %column = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %across = nki.alloc : !nki.tensor<int32[16, 16], sbuf>
  %same = nki.alloc : !nki.tensor<float32[16, 16], sbuf>
  %amounts = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[16, 2], psum>
  %rows = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 16], [1, 1]]))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 16], [1, 16]]))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 16], [0, 16]]), op = equal)
  nki.dma_copy(dst = %amounts, src = %updates)
  nki.nc_matmul(dst = %totals, stationary = %same, moving = %amounts, accumulate = false)
  nki.dma_copy(dst = %rows, src = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes))
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes), src = %rows) {no_reorder = "first"}
  nki.return %table
}
// CHECK-LABEL: nki.kernel @pinned_scatter(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}its order is pinned

// -----

// The updates are read through an index, so they cannot be staged by a plain copy.
nki.kernel @indirect(%table: !nki.tensor<float32[100, 2], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 2], hbm>) {
  nki.assume "any-sum-order"
  nki.assume "masked-is-zero"
  %column = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %across = nki.alloc : !nki.tensor<int32[16, 16], sbuf>
  %same = nki.alloc : !nki.tensor<float32[16, 16], sbuf>
  %amounts = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[16, 2], psum>
  %rows = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  %lanes = nki.alloc : !nki.tensor<uint16[16, 1], sbuf>
  nki.memset(dst = %lanes, value = 0)
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 16], [1, 1]]))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 16], [1, 16]]))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 16], [0, 16]]), op = equal)
  nki.dma_copy(dst = %amounts, src = %updates)
  nki.nc_matmul(dst = %totals, stationary = %same, moving = ap(%amounts, [[2, 16], [0, 2]], lane_offset = %lanes below 2 by 4 bytes), accumulate = false)
  nki.dma_copy(dst = %rows, src = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes))
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes), src = %rows)
  nki.return %table
}
// CHECK-LABEL: nki.kernel @indirect(
// CHECK-NOT:   gpsimd.call

// -----

// The updates may be rounded on their way.
nki.kernel @tfloat32(%table: !nki.tensor<float32[100, 2], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 2], hbm>) {
  nki.assume "any-sum-order"
  nki.assume "masked-is-zero"
  %column = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %across = nki.alloc : !nki.tensor<int32[16, 16], sbuf>
  %same = nki.alloc : !nki.tensor<tfloat32[16, 16], sbuf>
  %amounts = nki.alloc : !nki.tensor<tfloat32[16, 2], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[16, 2], psum>
  %rows = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 16], [1, 1]]))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 16], [1, 16]]))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 16], [0, 16]]), op = equal)
  nki.dma_copy(dst = %amounts, src = %updates)
  nki.nc_matmul(dst = %totals, stationary = %same, moving = %amounts, accumulate = false)
  nki.dma_copy(dst = %rows, src = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes))
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes), src = %rows)
  nki.return %table
}
// CHECK-LABEL: nki.kernel @tfloat32(
// CHECK-NOT:   gpsimd.call

// -----

// This type holds the 1 of the matrix, but not its 0.
nki.kernel @no_zero(%table: !nki.tensor<float32[100, 2], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 2], hbm>) {
  nki.assume "any-sum-order"
  nki.assume "masked-is-zero"
  %column = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %across = nki.alloc : !nki.tensor<int32[16, 16], sbuf>
  %same = nki.alloc : !nki.tensor<float8_e8m0fnu[16, 16], sbuf>
  %amounts = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[16, 2], psum>
  %rows = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 16], [1, 1]]))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 16], [1, 16]]))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 16], [0, 16]]), op = equal)
  nki.dma_copy(dst = %amounts, src = %updates)
  nki.nc_matmul(dst = %totals, stationary = %same, moving = %amounts, accumulate = false)
  nki.dma_copy(dst = %rows, src = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes))
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes), src = %rows)
  nki.return %table
}
// CHECK-LABEL: nki.kernel @no_zero(
// CHECK-NOT:   gpsimd.call

// -----

// Other ranks change the table between the gather and the scatter.
nki.kernel @collective(%table: !nki.tensor<float32[100, 2], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 2], hbm>) {
  nki.assume "any-sum-order"
  nki.assume "masked-is-zero"
  %column = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %across = nki.alloc : !nki.tensor<int32[16, 16], sbuf>
  %same = nki.alloc : !nki.tensor<float32[16, 16], sbuf>
  %amounts = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[16, 2], psum>
  %rows = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 16], [1, 1]]))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 16], [1, 16]]))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 16], [0, 16]]), op = equal)
  nki.dma_copy(dst = %amounts, src = %updates)
  nki.nc_matmul(dst = %totals, stationary = %same, moving = %amounts, accumulate = false)
  nki.dma_copy(dst = %rows, src = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes))
  %others = nki.alloc : !nki.tensor<float32[100, 2], shared_hbm>
  nki.all_reduce(srcs = [%others], dsts = [%table], replica_group = [[0, 1]], op = add)
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes), src = %rows)
  nki.return %table
}
// CHECK-LABEL: nki.kernel @collective(
// CHECK-NOT:   gpsimd.call

// -----

// The updates are loaded over the matrix.
nki.kernel @aliased(%table: !nki.tensor<float32[100, 2], hbm>, %targets: !nki.tensor<int32[16], hbm>, %updates: !nki.tensor<float32[16, 2], hbm>) {
  nki.assume "any-sum-order"
  nki.assume "masked-is-zero"
  nki.assume "placed-tiles"
  %column = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %across = nki.alloc : !nki.tensor<int32[16, 16], sbuf>
  %same = nki.alloc at <[0, 0]> : !nki.tensor<float32[16, 16], sbuf>
  %amounts = nki.alloc at <[0, 0]> : !nki.tensor<float32[16, 2], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[16, 2], psum>
  %rows = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  nki.dma_copy(dst = %column, src = ap(%targets, [[1, 16], [1, 1]]))
  nki.dma_copy(dst = %across, src = ap(%targets, [[0, 16], [1, 16]]))
  nki.tensor_tensor(dst = %same, data1 = %across, data2 = ap(%column, [[1, 16], [0, 16]]), op = equal)
  nki.dma_copy(dst = %amounts, src = %updates)
  nki.nc_matmul(dst = %totals, stationary = %same, moving = %amounts, accumulate = false)
  nki.dma_copy(dst = %rows, src = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes))
  nki.tensor_tensor(dst = %rows, data1 = %rows, data2 = %totals, op = add)
  nki.dma_copy(dst = ap(%table, [[2, 16], [1, 2]], vector_offset = %column below 100 by 8 bytes), src = %rows)
  nki.return %table
}
// CHECK-LABEL: nki.kernel @aliased(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}places tiles by hand
