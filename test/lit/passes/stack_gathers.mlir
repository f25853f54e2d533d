// RUN: gpsimd-opt %s --split-input-file -p stack-gathers | filecheck %s

// The second starts at partition 64, and the partitions in between fetch row 0.
nki.kernel @halves(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[60, 2], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[60, 2], sbuf>
  %r = nki.alloc : !nki.tensor<int32[60, 2], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:60, 0:1], src = ap(%t, [[1, 60], [1, 1]], vector_offset = %i[0:60, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:60, 1:2], src = ap(%t, [[1, 60], [1, 1]], vector_offset = %i[0:60, 1:2] below 300 by 4 bytes))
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
// CHECK-LABEL: @halves
// CHECK:       nki.memset(dst = %indices, value = 0)
// CHECK-NEXT:  nki.tensor_copy(dst = %indices[0:60, 0:1], src = %i[0:60, 0:1]
// CHECK-NEXT:  nki.tensor_copy(dst = %indices[64:124, 0:1], src = %i[0:60, 1:2]
// CHECK-NEXT:  nki.dma_copy(dst = %fetched, src = ap(%t, {{.*}}vector_offset = %indices below 300
// CHECK-NEXT:  nki.tensor_copy(dst = %r[0:60, 0:1], src = %fetched[0:60, 0:1]
// CHECK-NEXT:  nki.tensor_copy(dst = %r[0:60, 1:2], src = %fetched[64:124, 0:1]
// CHECK-NOT:   vector_offset

// -----

// A scatter divides the gathers before it from those after it.
nki.kernel @around(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[32, 4], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[32, 4], sbuf>
  %r = nki.alloc : !nki.tensor<int32[32, 4], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:32, 0:1], src = ap(%t, [[1, 32], [1, 1]], vector_offset = %i[0:32, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:32, 1:2], src = ap(%t, [[1, 32], [1, 1]], vector_offset = %i[0:32, 1:2] below 300 by 4 bytes))
  nki.dma_copy(dst = ap(%t, [[1, 32], [1, 1]], vector_offset = %i[0:32, 0:1] below 300 by 4 bytes), src = %i[0:32, 0:1])
  nki.dma_copy(dst = %r[0:32, 2:3], src = ap(%t, [[1, 32], [1, 1]], vector_offset = %i[0:32, 2:3] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:32, 3:4], src = ap(%t, [[1, 32], [1, 1]], vector_offset = %i[0:32, 3:4] below 300 by 4 bytes))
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
// CHECK-LABEL: @around
// CHECK-NOT:   nki.memset
// CHECK:       nki.dma_copy(dst = %fetched, src = ap(%t
// CHECK-NEXT:  nki.tensor_copy(dst = %r[0:32, 0:1], src = %fetched[0:32, 0:1]
// CHECK-NEXT:  nki.tensor_copy(dst = %r[0:32, 1:2], src = %fetched[32:64, 0:1]
// CHECK-NEXT:  nki.dma_copy(dst = ap(%t
// CHECK:       nki.dma_copy(dst = %fetched_1, src = ap(%t
// CHECK-NEXT:  nki.tensor_copy(dst = %r[0:32, 2:3], src = %fetched_1[0:32, 0:1]
// CHECK-NEXT:  nki.tensor_copy(dst = %r[0:32, 3:4], src = %fetched_1[32:64, 0:1]
