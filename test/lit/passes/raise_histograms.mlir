// RUN: gpsimd-opt %s --split-input-file -p raise-histograms | filecheck %s

// The rows that hold a 5, and those that hold a negative key.
nki.kernel @two_bins(%x: !nki.tensor<int32[8, 3], hbm>, %y: !nki.tensor<float32[1, 1], hbm>, %z: !nki.tensor<float32[1, 1], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[8, 3], sbuf>
  %inside = nki.alloc : !nki.tensor<float32[8, 3], sbuf>
  %any = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %count = nki.alloc : !nki.tensor<float32[1, 1], sbuf>
  nki.dma_copy(dst = %ids, src = %x)
  nki.tensor_scalar(dst = %inside, data = %ids, op0 = equal, operand0 = 5)
  nki.tensor_reduce(dst = %any, op = maximum, data = %inside, axis = 1)
  nki.tensor_partition_reduce(dst = %count, op = add, data = %any)
  nki.dma_copy(dst = %y, src = %count)
  nki.tensor_scalar(dst = %inside, data = %ids, op0 = less, operand0 = 0)
  nki.tensor_reduce(dst = %any, op = maximum, data = %inside, axis = 1)
  nki.tensor_partition_reduce(dst = %count, op = add, data = %any)
  nki.dma_copy(dst = %z, src = %count)
  nki.return [%y, %z]
}
// CHECK-LABEL: @two_bins
// CHECK:       nki.tensor_copy(dst = %keys, src = %ids
// CHECK:       gpsimd.call{{.*}}only_if = "histogram0"
// CHECK:       nki.tensor_partition_reduce({{.*}}unless = ["histogram0"]
// CHECK:       irregular.histogram @histogram0 {{.*}} with (edges = [0, 5, 6], slots = [1, -1, 0, -1], group = 3, sums = false, shares = 1, packed = false)

// -----

// A row could not count once for bins that share keys.
nki.kernel @overlap(%x: !nki.tensor<int32[8, 3], hbm>, %y: !nki.tensor<float32[1, 1], hbm>, %z: !nki.tensor<float32[1, 1], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[8, 3], sbuf>
  %inside = nki.alloc : !nki.tensor<float32[8, 3], sbuf>
  %any = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %count = nki.alloc : !nki.tensor<float32[1, 1], sbuf>
  nki.dma_copy(dst = %ids, src = %x)
  nki.tensor_scalar(dst = %inside, data = %ids, op0 = equal, operand0 = 5)
  nki.tensor_reduce(dst = %any, op = maximum, data = %inside, axis = 1)
  nki.tensor_partition_reduce(dst = %count, op = add, data = %any)
  nki.dma_copy(dst = %y, src = %count)
  nki.tensor_scalar(dst = %inside, data = %ids, op0 = less, operand0 = 9)
  nki.tensor_reduce(dst = %any, op = maximum, data = %inside, axis = 1)
  nki.tensor_partition_reduce(dst = %count, op = add, data = %any)
  nki.dma_copy(dst = %z, src = %count)
  nki.return [%y, %z]
}
// CHECK-LABEL: @overlap
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined 6 "its bins overlap"

// -----

// Floats are counted by their bits, in which the two zeros are far apart. The totals go back to PSUM.
nki.kernel @floats(%x: !nki.tensor<float32[8, 1], hbm>, %y: !nki.tensor<float32[1, 2], hbm>) {
  %values = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %ones = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %inside = nki.alloc : !nki.tensor<float32[8, 2], sbuf>
  %totals = nki.alloc : !nki.tensor<float32[1, 2], psum>
  %shares = nki.alloc : !nki.tensor<float32[1, 2], sbuf>
  nki.dma_copy(dst = %values, src = %x)
  nki.memset(dst = %ones, value = 1.0)
  nki.tensor_scalar(dst = %inside[0:8, 0:1], data = %values, op0 = equal, operand0 = 0.0)
  nki.tensor_scalar(dst = %inside[0:8, 1:2], data = %values, op0 = greater_equal, operand0 = 1.0)
  nki.nc_matmul(dst = %totals, stationary = %ones, moving = %inside, accumulate = false)
  nki.tensor_scalar(dst = %shares, data = %totals, op0 = multiply, operand0 = 0.1, op1 = add, operand1 = 1.0)
  nki.dma_copy(dst = %y, src = %shares)
  nki.return %y
}
// CHECK-LABEL: @floats
// CHECK:       nki.tensor_copy(dst = %keys, src = ap(%values, {{.*}}dtype = int32)
// CHECK:       nki.tensor_scalar(dst = %totals, data = %counts{{.*}}only_if
// CHECK:       irregular.histogram {{.*}}(edges = [-2147483647, 0, 1, 1065353216, 2139095041], slots = [0, -1, 0, -1, 1, -1]
