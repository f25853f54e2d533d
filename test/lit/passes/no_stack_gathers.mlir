// RUN: gpsimd-opt %s --split-input-file -p stack-gathers | UNCHANGED

// The second index is the first result.
nki.kernel @chained(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[8, 2], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %r = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:8, 0:1], src = ap(%t, [[1, 8], [1, 1]], vector_offset = %i[0:8, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:8, 1:2], src = ap(%t, [[1, 8], [1, 1]], vector_offset = %r[0:8, 0:1] below 300 by 4 bytes))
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

// The table changes in between.
nki.kernel @written(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[8, 2], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %r = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:8, 0:1], src = ap(%t, [[1, 8], [1, 1]], vector_offset = %i[0:8, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %t[0:8, 0:1], src = %i[0:8, 0:1])
  nki.dma_copy(dst = %r[0:8, 1:2], src = ap(%t, [[1, 8], [1, 1]], vector_offset = %i[0:8, 1:2] below 300 by 4 bytes))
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

// Together they have too many rows.
nki.kernel @tall(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[65, 2], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[65, 2], sbuf>
  %r = nki.alloc : !nki.tensor<int32[65, 2], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:65, 0:1], src = ap(%t, [[1, 65], [1, 1]], vector_offset = %i[0:65, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:65, 1:2], src = ap(%t, [[1, 65], [1, 1]], vector_offset = %i[0:65, 1:2] below 300 by 4 bytes))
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

// A skipped row keeps what its tile held.
nki.kernel @skipping(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[8, 2], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %r = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:8, 0:1], src = ap(%t, [[1, 8], [1, 1]], vector_offset = %i[0:8, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:8, 1:2], src = ap(%t, [[1, 8], [1, 1]], vector_offset = %i[0:8, 1:2] below 300 by 4 bytes), oob_mode = skip)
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
nki.kernel @no_call(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[8, 2], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %r = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:8, 0:1], src = ap(%t, [[1, 8], [1, 1]], vector_offset = %i[0:8, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:8, 1:2], src = ap(%t, [[1, 8], [1, 1]], vector_offset = %i[0:8, 1:2] below 300 by 4 bytes))
  nki.dma_copy(dst = %x, src = %r)
  nki.return %x
}
