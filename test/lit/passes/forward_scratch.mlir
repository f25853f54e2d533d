// RUN: gpsimd-opt %s --split-input-file -p forward-scratch | filecheck %s

// The tile is reused before the load, so its columns are copied where the store stood.
nki.kernel @scratch(%x: !nki.tensor<int32[8, 6], hbm>, %out: !nki.tensor<int32[4, 2], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[8, 6], private_hbm>
  %tile = nki.alloc : !nki.tensor<int32[8, 6], sbuf>
  %back = nki.alloc : !nki.tensor<int32[4, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[4, 2], sbuf>
  nki.dma_copy(dst = %tile, src = %x)
  nki.dma_copy(dst = %ids, src = %tile)
  nki.memset(dst = %tile, value = 0)
  nki.dma_copy(dst = %x, src = %tile)
  nki.dma_copy(dst = %back, src = %ids[0:4, 3:5])
  gpsimd.call @f ins(%back) outs(%result) {generated}
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}
// CHECK-LABEL: @scratch
// CHECK-NOT:   %ids
// CHECK:       nki.tensor_copy(dst = %forwarded, src = %tile[0:4, 3:5], engine = vector)
// CHECK-NEXT:  nki.memset(dst = %tile
// CHECK-NEXT:  nki.dma_copy(dst = %x
// CHECK-NEXT:  nki.tensor_copy(dst = %back, src = %forwarded, engine = vector)
// CHECK-NEXT:  gpsimd.call

// -----

// The caller sees an argument, so that store stays.
nki.kernel @argument(%ids: !nki.tensor<int32[8, 2], hbm>, %out: !nki.tensor<int32[8, 2], hbm>) {
  %tile = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %back = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.memset(dst = %tile, value = 3)
  nki.dma_copy(dst = %ids, src = %tile)
  nki.dma_copy(dst = %back, src = %ids)
  gpsimd.call @f ins(%back) outs(%tile) {generated}
  nki.dma_copy(dst = %out, src = %tile)
  nki.return %out
}
// CHECK-LABEL: @argument
// CHECK:       nki.dma_copy(dst = %ids, src = %tile)
// CHECK:       nki.tensor_copy(dst = %back, src = %forwarded
