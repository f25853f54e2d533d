// RUN: gpsimd-opt %s --split-input-file -p coalesce-tiles | filecheck %s

// The load fills the call's input, and the store reads its output.
nki.kernel @direct(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %in = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %out = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_copy(dst = %in, src = %a) {copy_in}
  gpsimd.call @f ins(%in) outs(%out)
  nki.tensor_copy(dst = %b, src = %out) {copy_out}
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @direct
// CHECK-NOT:   nki.tensor_copy
// CHECK:       nki.dma_copy(dst = %in, src = %x)
// CHECK-NEXT:  gpsimd.call @f ins(%in) outs(%out)
// CHECK-NEXT:  nki.dma_copy(dst = %x, src = %out)

// -----

// Columns that are copied one by one add up to the whole tile.
nki.kernel @columns(%x: !nki.tensor<int32[8, 2], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %in = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %out = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_copy(dst = %in[0:8, 1:2], src = %a[0:8, 1:2]) {copy_in}
  nki.tensor_copy(dst = %in[0:8, 0:1], src = %a[0:8, 0:1]) {copy_in}
  gpsimd.call @f ins(%in) outs(%out)
  nki.tensor_copy(dst = %b[0:8, 0:1], src = %out[0:8, 0:1]) {copy_out}
  nki.tensor_copy(dst = %b[0:8, 1:2], src = %out[0:8, 1:2]) {copy_out}
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @columns
// CHECK-NOT:   nki.tensor_copy
// CHECK:       nki.dma_copy(dst = %in, src = %x)
// CHECK-NEXT:  gpsimd.call @f ins(%in) outs(%out)
// CHECK-NEXT:  nki.dma_copy(dst = %x, src = %out)
