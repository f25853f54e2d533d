// RUN: gpsimd-opt %s --split-input-file -p join-loads | UNCHANGED

// Each piece is written after the one before it was loaded.
nki.kernel @written(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[8, 3], hbm>) {
  %r = nki.alloc : !nki.tensor<int32[8, 3], sbuf>
  nki.dma_copy(dst = %r[0:8, 0:1], src = %t[0:8, 0:1])
  nki.dma_copy(dst = %t[8:16, 0:1], src = %r[0:8, 0:1])
  nki.dma_copy(dst = %r[0:8, 1:2], src = %t[8:16, 0:1])
  nki.dma_copy(dst = %t[16:24, 0:1], src = %r[0:8, 1:2])
  nki.dma_copy(dst = %r[0:8, 2:3], src = %t[16:24, 0:1])
  nki.dma_copy(dst = %x, src = %r)
  %in = nki.alloc : !nki.tensor<int32[1, 1], sbuf>
  %out = nki.alloc : !nki.tensor<int32[1, 1], sbuf>
  nki.memset(dst = %in, value = 0)
  gpsimd.call @f ins(%in) outs(%out)
  nki.return %x
}
irregular.map @f tiles [1] (%v: int32[1]) -> (int32[1]) {
  irregular.yield %v : i32
}

// -----

// A kernel without a call stays as it was written.
nki.kernel @no_call(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[8, 3], hbm>) {
  %r = nki.alloc : !nki.tensor<int32[8, 3], sbuf>
  nki.dma_copy(dst = %r[0:8, 0:1], src = %t[0:8, 0:1])
  nki.dma_copy(dst = %r[0:8, 1:2], src = %t[8:16, 0:1])
  nki.dma_copy(dst = %r[0:8, 2:3], src = %t[16:24, 0:1])
  nki.dma_copy(dst = %x, src = %r)
  nki.return %x
}
