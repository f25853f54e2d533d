// RUN: gpsimd-opt %s --split-input-file -p coalesce-tiles | UNCHANGED

// One tile is overwritten before the call has run, and the other is used before it.
nki.kernel @reused(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %in = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %out = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_copy(dst = %b, src = %a)
  nki.dma_copy(dst = %x, src = %b)
  nki.tensor_copy(dst = %in, src = %a) {copy_in}
  nki.memset(dst = %a, value = 0)
  gpsimd.call @f ins(%in) outs(%out)
  nki.tensor_copy(dst = %b, src = %out) {copy_out}
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}

// -----

// Copies that the user wrote are kept.
nki.kernel @users(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %in = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %out = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_copy(dst = %in, src = %a)
  gpsimd.call @f ins(%in) outs(%out)
  nki.tensor_copy(dst = %b, src = %out)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
