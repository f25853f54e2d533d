// RUN: gpsimd-opt %s --split-input-file -p merge-copies | filecheck %s

// Neighbouring columns travel together, in whatever order they were written.
nki.kernel @columns(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[8, 4], hbm>) {
  %in = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %out = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %in[0:8, 2:4], src = %x[0:8, 2:4])
  nki.dma_copy(dst = %in[0:8, 0:2], src = %x[0:8, 0:2])
  gpsimd.call @f ins(%in) outs(%out)
  nki.dma_copy(dst = %y[0:8, 1:2], src = %out[0:8, 1:2])
  nki.dma_copy(dst = %y[0:8, 0:1], src = %out[0:8, 0:1])
  nki.dma_copy(dst = %y[0:8, 3:4], src = %out[0:8, 3:4])
  nki.dma_copy(dst = %y[0:8, 2:3], src = %out[0:8, 2:3])
  nki.return %y
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  irregular.yield %v : i32
}
// CHECK-LABEL: @columns
// CHECK:       nki.dma_copy(dst = %in, src = %x)
// CHECK-NEXT:  gpsimd.call
// CHECK-NEXT:  nki.dma_copy(dst = %y, src = %out)
// CHECK-NEXT:  nki.return

// -----

// Tiles that lie side by side on chip lie one below the other in HBM.
nki.kernel @tiles(%x: !nki.tensor<int32[16, 2], hbm>, %y: !nki.tensor<int32[16, 2], hbm>) {
  %in = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %out = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %in[0:8, 0:2], src = %x[0:8, 0:2])
  nki.dma_copy(dst = %in[0:8, 2:4], src = %x[8:16, 0:2])
  gpsimd.call @f ins(%in) outs(%out)
  nki.dma_copy(dst = %y[0:8, 0:2], src = %out[0:8, 0:2])
  nki.dma_copy(dst = %y[8:16, 0:2], src = %out[0:8, 2:4])
  nki.return %y
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  irregular.yield %v : i32
}
// CHECK-LABEL: @tiles
// CHECK:       nki.dma_copy(dst = ap(%in, {{.*}}[2, 2], [1, 2]]), src = ap(%x, {{.*}}[16, 2], [1, 2]]))
// CHECK-NEXT:  gpsimd.call
// CHECK-NEXT:  nki.dma_copy(dst = ap(%y, {{.*}}[16, 2], [1, 2]]), src = ap(%out, {{.*}}[2, 2], [1, 2]]))
// CHECK-NEXT:  nki.return
