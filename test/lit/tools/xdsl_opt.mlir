// RUN: xdsl-opt %s -p %pipeline | filecheck %s
// RUN: xdsl-opt %s -p %pipeline -t gpsimd-cpp | filecheck %s --check-prefix CPP
// RUN: xdsl-opt %s -t nki | filecheck %s --check-prefix NKI

// Stock `xdsl-opt` finds the dialects, every pass and the emitters.
nki.kernel @double(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK:       gpsimd.call
// CHECK:       gpsimd.operator
// CPP:         GPSIMD_OP(
// NKI:         def double(x):
