// RUN: gpsimd-opt %s --split-input-file -p join-loads | filecheck %s

// The order of the loads does not matter.
nki.kernel @tiles(%t: !nki.tensor<int32[300, 1], hbm>, %x: !nki.tensor<int32[8, 3], hbm>) {
  %r = nki.alloc : !nki.tensor<int32[8, 3], sbuf>
  nki.dma_copy(dst = %r[0:8, 0:1], src = %t[8:16, 0:1])
  nki.dma_copy(dst = %r[0:8, 1:2], src = %t[0:8, 0:1])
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
// CHECK-LABEL: @tiles
// CHECK:       nki.dma_copy(dst = %loaded, src = ap(%t, {{.*}}[1, 8], [8, 3]]))
// CHECK-NEXT:  nki.tensor_copy(dst = %r[0:8, 0:1], src = %loaded[0:8, 1:2]
// CHECK-NEXT:  nki.tensor_copy(dst = %r[0:8, 1:2], src = %loaded[0:8, 0:1]
// CHECK-NEXT:  nki.tensor_copy(dst = %r[0:8, 2:3], src = %loaded[0:8, 2:3]
