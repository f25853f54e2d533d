// RUN: gpsimd-opt %s --split-input-file -p absorb-gathers | filecheck %s

// The table is staged by one DMA, and is not stored.
nki.kernel @gathers(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[100, 6], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[100, 6], sbuf>
  %r = nki.alloc : !nki.tensor<int32[100, 6], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:100, 0:1], src = ap(%t, [[1, 100], [1, 1]], vector_offset = %i[0:100, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:100, 1:2], src = ap(%t, [[1, 100], [1, 1]], vector_offset = %i[0:100, 1:2] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:100, 2:3], src = ap(%t, [[1, 100], [1, 1]], vector_offset = %i[0:100, 2:3] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:100, 3:4], src = ap(%t, [[1, 100], [1, 1]], vector_offset = %i[0:100, 3:4] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:100, 4:5], src = ap(%t, [[1, 100], [1, 1]], vector_offset = %i[0:100, 4:5] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:100, 5:6], src = ap(%t, [[1, 100], [1, 1]], vector_offset = %i[0:100, 5:6] below 300 by 4 bytes))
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
// CHECK-LABEL: @gathers
// CHECK:       nki.dma_copy(dst = %table, src = ap(%t, {{.*}}[1, 300]]))
// CHECK-NEXT:  nki.memset(dst = %indices, value = 0)
// CHECK-COUNT-6: nki.tensor_copy(dst = %indices
// CHECK:       gpsimd.call @[[NAME:.*]] ins(%table, %indices) outs(%rows)
// CHECK-COUNT-6: nki.tensor_copy(dst = %r[{{.*}}src = %rows
// CHECK-NOT:   %t,
// CHECK:       irregular.gather @[[NAME]] {{.*}}extent = 300, stride = 1, width = 1, gathers_before = [], heights = []

// -----

// Scatters keep their places among the gathers.
nki.kernel @scatters(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[128, 4], hbm>) {
  %i = nki.alloc : !nki.tensor<int32[128, 4], sbuf>
  %r = nki.alloc : !nki.tensor<int32[128, 4], sbuf>
  nki.dma_copy(dst = %i, src = %x)
  nki.dma_copy(dst = %r[0:128, 0:1], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 0:1] below 300 by 4 bytes))
  nki.dma_copy(dst = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 1:2] below 300 by 4 bytes), src = %i[0:128, 0:1])
  nki.dma_copy(dst = %r[0:128, 1:2], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 1:2] below 300 by 4 bytes))
  nki.dma_copy(dst = %r[0:128, 2:3], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 2:3] below 300 by 4 bytes))
  nki.dma_copy(dst = ap(%t, [[1, 40], [1, 1]], vector_offset = %i[0:40, 2:3] below 300 by 4 bytes), src = %i[0:40, 0:1])
  nki.dma_copy(dst = %r[0:128, 3:4], src = ap(%t, [[1, 128], [1, 1]], vector_offset = %i[0:128, 3:4] below 300 by 4 bytes))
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
// CHECK-LABEL: @scatters
// CHECK-NOT:   vector_offset
// CHECK:       gpsimd.call @{{.*}} ins(%table, %indices, %places, %values) outs(%rows, %updated)
// CHECK:       nki.dma_copy(dst = ap(%t, {{.*}}), src = %updated)
// CHECK-NOT:   vector_offset
// CHECK:       irregular.gather {{.*}}gathers_before = [1, 3], heights = [128, 40]
