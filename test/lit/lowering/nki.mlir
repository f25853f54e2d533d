// RUN: gpsimd-opt %s --split-input-file -t nki --verify-diagnostics | filecheck %s

// Instructions, slices and gathers are printed as NKI spells them.
nki.kernel @plain(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_scalar(dst = %b[0:8, 1:3], data = %a[0:8, 0:2], op0 = right_shift, operand0 = 3)
  nki.dma_copy(dst = %b, src = ap(%x, [[4, 8], [1, 4]], vector_offset = %a[0:8, 0:1] below 8 by 16 bytes))
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK:       import nki.isa as nisa
// CHECK:       @nki.jit
// CHECK-NEXT:  def plain(x):
// CHECK:       nl.ndarray((8, 4), {{.*}}nl.int32
// CHECK:       nisa.tensor_scalar({{.*}}1:3]{{.*}}nl.right_shift
// CHECK:       vector_offset=
// CHECK:       return x

// -----

// A call site is a `gp.call`.
nki.kernel @calling(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  gpsimd.call @f ins(%a) outs(%b)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK:       import gpsimd_nki as gp
// CHECK:       def calling(x):
// CHECK:       gp.call("f", ins=[a], outs=[b])

// -----

// Other dialects have no NKI spelling.
nki.kernel @foreign(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  %c = arith.constant 1 : i32
  nki.dma_copy(dst = %x, src = %a)
  nki.return %x
}
// CHECK:       expected an op that NKI can spell, found arith.constant
