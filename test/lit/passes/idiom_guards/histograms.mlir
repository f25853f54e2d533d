// RUN: gpsimd-opt %s --split-input-file -p 'raise-histograms,select-idioms{offload=always}' | filecheck %s

// Each later kernel differs from this one in one respect.
nki.kernel @plain(%x: !nki.tensor<int32[16, 1], hbm>, %y: !nki.tensor<float32[1, 2], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %inside = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  %counts = nki.alloc : !nki.tensor<float32[1, 2], sbuf>
  nki.dma_copy(dst = %ids, src = %x)
  nki.tensor_scalar(dst = %inside[0:16, 0:1], data = %ids, op0 = equal, operand0 = 0)
  nki.tensor_scalar(dst = %inside[0:16, 1:2], data = %ids, op0 = equal, operand0 = 1)
  nki.tensor_partition_reduce(dst = %counts, op = add, data = %inside)
  nki.dma_copy(dst = %y, src = %counts)
  nki.return %y
}
// CHECK-LABEL: nki.kernel @plain
// CHECK:       gpsimd.call

// -----

// The store is in a no_reorder block.
nki.kernel @pinned(%x: !nki.tensor<int32[16, 1], hbm>, %y: !nki.tensor<float32[1, 2], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %inside = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  %counts = nki.alloc : !nki.tensor<float32[1, 2], sbuf>
  nki.dma_copy(dst = %ids, src = %x)
  nki.tensor_scalar(dst = %inside[0:16, 0:1], data = %ids, op0 = equal, operand0 = 0)
  nki.tensor_scalar(dst = %inside[0:16, 1:2], data = %ids, op0 = equal, operand0 = 1)
  nki.tensor_partition_reduce(dst = %counts, op = add, data = %inside)
  nki.dma_copy(dst = %y, src = %counts) {no_reorder = "first"}
  nki.return %y
}
// CHECK-LABEL: nki.kernel @pinned(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}its order is pinned

// -----

// The first bin is counted twice.
nki.kernel @indirect(%x: !nki.tensor<int32[16, 1], hbm>, %y: !nki.tensor<float32[1, 2], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %inside = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  %counts = nki.alloc : !nki.tensor<float32[1, 2], sbuf>
  %lanes = nki.alloc : !nki.tensor<uint16[16, 1], sbuf>
  nki.memset(dst = %lanes, value = 0)
  nki.dma_copy(dst = %ids, src = %x)
  nki.tensor_scalar(dst = %inside[0:16, 0:1], data = %ids, op0 = equal, operand0 = 0)
  nki.tensor_scalar(dst = %inside[0:16, 1:2], data = %ids, op0 = equal, operand0 = 1)
  nki.tensor_partition_reduce(dst = %counts, op = add, data = ap(%inside, [[2, 16], [0, 2]], lane_offset = %lanes below 2 by 4 bytes))
  nki.dma_copy(dst = %y, src = %counts)
  nki.return %y
}
// CHECK-LABEL: nki.kernel @indirect(
// CHECK-NOT:   gpsimd.call

// -----

// This type holds the 1 of an indicator, but not its 0.
nki.kernel @no_zero(%x: !nki.tensor<int32[16, 1], hbm>, %y: !nki.tensor<float32[1, 2], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %inside = nki.alloc : !nki.tensor<float8_e8m0fnu[16, 2], sbuf>
  %counts = nki.alloc : !nki.tensor<float32[1, 2], sbuf>
  nki.dma_copy(dst = %ids, src = %x)
  nki.tensor_scalar(dst = %inside[0:16, 0:1], data = %ids, op0 = equal, operand0 = 0)
  nki.tensor_scalar(dst = %inside[0:16, 1:2], data = %ids, op0 = equal, operand0 = 1)
  nki.tensor_partition_reduce(dst = %counts, op = add, data = %inside)
  nki.dma_copy(dst = %y, src = %counts)
  nki.return %y
}
// CHECK-LABEL: nki.kernel @no_zero(
// CHECK-NOT:   gpsimd.call

// -----

// No interval arithmetic is known for it.
nki.kernel @other_operator(%x: !nki.tensor<int32[16, 1], hbm>, %y: !nki.tensor<float32[1, 2], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[16, 1], sbuf>
  %inside = nki.alloc : !nki.tensor<float32[16, 2], sbuf>
  %counts = nki.alloc : !nki.tensor<float32[1, 2], sbuf>
  nki.dma_copy(dst = %ids, src = %x)
  nki.tensor_scalar(dst = %inside[0:16, 0:1], data = %ids, op0 = equal, operand0 = 0)
  nki.tensor_scalar(dst = %inside[0:16, 1:2], data = %ids, op0 = mod, operand0 = 2)
  nki.tensor_partition_reduce(dst = %counts, op = add, data = %inside)
  nki.dma_copy(dst = %y, src = %counts)
  nki.return %y
}
// CHECK-LABEL: nki.kernel @other_operator(
// CHECK-NOT:   gpsimd.call

// -----

// The first indicator is written over the keys.
nki.kernel @aliased(%x: !nki.tensor<int32[16, 1], hbm>, %y: !nki.tensor<float32[1, 2], hbm>) {
  nki.assume "placed-tiles"
  %ids = nki.alloc at <[0, 0]> : !nki.tensor<int32[16, 1], sbuf>
  %inside = nki.alloc at <[0, 0]> : !nki.tensor<float32[16, 2], sbuf>
  %counts = nki.alloc : !nki.tensor<float32[1, 2], sbuf>
  nki.dma_copy(dst = %ids, src = %x)
  nki.tensor_scalar(dst = %inside[0:16, 0:1], data = %ids, op0 = equal, operand0 = 0)
  nki.tensor_scalar(dst = %inside[0:16, 1:2], data = %ids, op0 = equal, operand0 = 1)
  nki.tensor_partition_reduce(dst = %counts, op = add, data = %inside)
  nki.dma_copy(dst = %y, src = %counts)
  nki.return %y
}
// CHECK-LABEL: nki.kernel @aliased(
// CHECK-NOT:   gpsimd.call
