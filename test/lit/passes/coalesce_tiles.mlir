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
