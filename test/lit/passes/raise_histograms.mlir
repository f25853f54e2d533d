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
