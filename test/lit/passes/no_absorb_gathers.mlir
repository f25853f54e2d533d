// RUN: gpsimd-opt %s --split-input-file -p absorb-gathers | filecheck %s
// RUN: gpsimd-opt %s --split-input-file -p 'absorb-gathers{offload=always}' | filecheck %s --check-prefix ALWAYS

// The remarks count all the indirect DMAs of their kernels. Only the first is about the price.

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

// CHECK-LABEL: @few
// CHECK:       irregular.declined 3 "with a call the kernel's first part could take {{.*}} without" unless "--offload always"
// ALWAYS:      irregular.gather
// ALWAYS:      @large
// ALWAYS-NOT:  irregular.gather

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

// CHECK-LABEL: @large
// CHECK:       irregular.declined 8 "a table of 80000 bytes does not fit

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

// CHECK-LABEL: @chained
// CHECK:       irregular.declined 6 "fewer than 3 of these DMAs can take place at once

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

// CHECK-LABEL: @written
// CHECK:       irregular.declined 6 "fewer than 3 of these DMAs can take place at once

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

// CHECK-LABEL: @unwritten
// CHECK:       irregular.declined 6 "the table or an operand may be partly unwritten

// -----

// An operator would fail where these go on.
nki.kernel @skipping(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[128, 3], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[128, 3], sbuf>
  %r = nki.alloc : !nki.tensor<int32[128, 3], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:128, 0:1], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 0:1] below 300 by 4 bytes), oob_mode = "skip")
  nki.dma_copy(dst = %r[0:128, 1:2], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 1:2] below 300 by 4 bytes), oob_mode = "skip")
  nki.dma_copy(dst = %r[0:128, 2:3], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 2:3] below 300 by 4 bytes), oob_mode = "skip")
  nki.dma_copy(dst = %x, src = %r)
  nki.return %x
}

// CHECK-LABEL: @skipping
// CHECK:       irregular.declined 3 "these DMAs skip

// -----

// Nobody has run a call beside a tile with an address.
nki.kernel @placed(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[128, 3], hbm>) {
  %i = nki.alloc at <[0, 0]> : !nki.tensor<int32[128, 3], sbuf>
  %r = nki.alloc : !nki.tensor<int32[128, 3], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:128, 0:1], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 1:2], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 1:2] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 2:3], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 2:3] below 300 by 4 bytes))
  nki.dma_copy(dst = %x, src = %r)
  nki.return %x
}

// CHECK-LABEL: @placed
// CHECK:       irregular.declined 3 {{.*}} unless "--unproven placed-tiles"

// -----

// NKI would drop the markers of the output.
nki.kernel @unread(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[128, 3], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[128, 3], sbuf>
  %r = nki.alloc : !nki.tensor<int32[128, 3], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:128, 0:1], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 1:2], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 1:2] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 2:3], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 2:3] below 300 by 4 bytes))
  nki.dma_copy(dst = %x, src = %i)
  nki.return %x
}

// CHECK-LABEL: @unread
// CHECK:       irregular.declined 3 "no gather among these DMAs has its result read"

// -----

// The call follows the scatter through the first gather. It would not wait for a store at the end.
nki.kernel @mapped(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[128, 3], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[128, 3], sbuf>
  %r = nki.alloc : !nki.tensor<int32[128, 3], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 0:1] below 300 by 4 bytes), src = %i[0:128, 1:2])
  nki.dma_copy(dst = %r[0:128, 0:1], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 1:2] below 300 by 4 bytes))
  gpsimd.call @own ins(%r[0:128, 0:1]) outs(%r[0:128, 1:2]) {hbm = #nki.literal<[t]>}
  nki.dma_copy(dst = %r[0:128, 2:3], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 2:3] below 300 by 4 bytes))
  nki.dma_copy(dst = %x, src = %r)
  nki.return %x
}

// CHECK-LABEL: @mapped
// CHECK:       irregular.declined 1 "an operator reads the table in HBM
// CHECK-NEXT:  irregular.declined 2 "fewer than 3
