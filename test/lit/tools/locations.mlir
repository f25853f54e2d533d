// RUN: gpsimd-opt %s -p %pipeline --print-debuginfo > %t
// RUN: filecheck %s < %t
// RUN: not grep "^ .*loc(unknown)$" %t
// RUN: gpsimd-opt --print-debuginfo < %t | diff - %t

// Every op that the passes build has a source line, and what is printed parses back.
nki.kernel @located(%x: !nki.tensor<int32[8, 1], hbm>, %t: !nki.tensor<uint32[4, 2], hbm>) {
  nki.frozen %t = [0, 0, 805306369, 1, 1610612738, 2, 2415919107, 3] loc("k.py":2:0)
  %a = nki.alloc : !nki.tensor<int32[8, 1], sbuf> loc("k.py":3:0)
  %b = nki.alloc : !nki.tensor<int32[8, 1], sbuf> loc("k.py":4:0)
  %q = nki.alloc : !nki.tensor<int32[8, 1], sbuf> loc("k.py":5:0)
  nki.dma_copy(dst = %a, src = %x) loc("k.py":6:0)
  %row = nki.alloc : !nki.tensor<uint32[8, 2], sbuf> loc("k.py":7:0)
  nki.dma_copy(dst = %row, src = ap(%t, [[2, 8], [1, 2]], vector_offset = %a below 4 by 8 bytes)) loc("k.py":8:0)
  nki.tensor_scalar(dst = %b, data = %row[0:8, 0:1], op0 = right_shift, operand0 = 12) loc("k.py":9:0)
  nki.tensor_scalar(dst = %q, data = %b, op0 = multiply, operand0 = 0.001) loc("k.py":10:0)
  nki.scalar_tensor_tensor(dst = %b, data = %q, op0 = multiply, operand0 = -1000, op1 = add, operand1 = %b) loc("k.py":11:0)
  nki.tensor_scalar(dst = %q, data = %b, op0 = less, operand0 = 0, op1 = multiply, operand1 = 1000) loc("k.py":12:0)
  nki.tensor_tensor(dst = %b, data1 = %b, data2 = %q, op = add) loc("k.py":13:0)
  nki.dma_copy(dst = %x, src = %b) loc("k.py":14:0)
  nki.return %x loc("k.py":15:0)
} loc("k.py":16:0)
// CHECK:       nki.kernel @located
// CHECK:       gpsimd.call {{.*}} loc(fused{{.*}}"k.py":8:0{{.*}}"k.py":13:0
// CHECK:       gpsimd.operator
// CHECK:       arith.muli {{.*}} : i32 loc("k.py":8:0)
// CHECK:       gpsimd.mulhi {{.*}} loc("k.py":10:0)
