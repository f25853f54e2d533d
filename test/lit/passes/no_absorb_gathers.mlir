// RUN: gpsimd-opt %s --split-input-file -p absorb-gathers | UNCHANGED

// Three DMAs take less time than a call that copies 40 KB.
nki.kernel @few(%t: !nki.tensor<int32[10000, 1], hbm>, %x: !nki.tensor<int32[128, 3], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[128, 3], sbuf>
  %r = nki.alloc : !nki.tensor<int32[128, 3], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:128, 0:1], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 0:1] below 10000 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 1:2], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 1:2] below 10000 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 2:3], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 2:3] below 10000 by 4 bytes))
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

// No core holds the table.
nki.kernel @large(%t: !nki.tensor<int32[20000, 1], hbm>, %x: !nki.tensor<int32[128, 8], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[128, 8], sbuf>
  %r = nki.alloc : !nki.tensor<int32[128, 8], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:128, 0:1], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 0:1] below 20000 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 1:2], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 1:2] below 20000 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 2:3], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 2:3] below 20000 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 3:4], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 3:4] below 20000 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 4:5], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 4:5] below 20000 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 5:6], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 5:6] below 20000 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 6:7], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 6:7] below 20000 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 7:8], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 7:8] below 20000 by 4 bytes))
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

// Each index is the result before it.
nki.kernel @chained(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[128, 6], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[128, 6], sbuf>
  %r = nki.alloc : !nki.tensor<int32[128, 6], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:128, 0:1], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 1:2], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %r[0:128, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 2:3], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %r[0:128, 1:2] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 3:4], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %r[0:128, 2:3] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 4:5], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %r[0:128, 3:4] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 5:6], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %r[0:128, 4:5] below 300 by 4 bytes))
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

// A staged copy would be stale after each write.
nki.kernel @written(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[128, 6], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[128, 6], sbuf>
  %r = nki.alloc : !nki.tensor<int32[128, 6], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:128, 0:1], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 1:2], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 1:2] below 300 by 4 bytes))
  nki.dma_copy(dst = %t[0:8, 0:1], src = %i[0:8, 0:1])
  nki.dma_copy(dst = %r[0:128, 2:3], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 2:3] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 3:4], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 3:4] below 300 by 4 bytes))
  nki.dma_copy(dst = %t[0:8, 0:1], src = %i[0:8, 0:1])
  nki.dma_copy(dst = %r[0:128, 4:5], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 4:5] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 5:6], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 5:6] below 300 by 4 bytes))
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

// A call may not read what was never written.
nki.kernel @unwritten(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[128, 6], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[128, 6], sbuf>
  %r = nki.alloc : !nki.tensor<int32[128, 6], sbuf>
  nki.dma_copy(dst = %r[0:128, 0:1], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 1:2], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 1:2] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 2:3], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 2:3] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 3:4], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 3:4] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 4:5], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 4:5] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 5:6], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 5:6] below 300 by 4 bytes))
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
