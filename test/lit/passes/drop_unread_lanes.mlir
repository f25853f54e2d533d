// RUN: gpsimd-opt %s --split-input-file -p drop-unread-lanes | filecheck %s

// Columns 2, 8 and 9 are read. Two runs of two cover them, back to the load.
nki.kernel @runs(%x: !nki.tensor<int32[8, 12], hbm>, %out: !nki.tensor<int32[8, 2], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %in = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add)
  nki.tensor_tensor(dst = %in, data1 = %b[0:8, 8:10], data2 = ap(%b, [[12, 8], [0, 2]], offset = 2), op = add)
  gpsimd.call @f ins(%in) outs(%result) {generated}
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}
// CHECK-LABEL: @runs
// CHECK:       nki.dma_copy(dst = ap(%a, [[12, 8], [6, 2], [1, 2]], offset = 2), src = ap(%x, [[12, 8], [6, 2], [1, 2]], offset = 2))
// CHECK-NEXT:  nki.tensor_tensor(dst = ap(%b, [[12, 8], [6, 2], [1, 2]], offset = 2), data1 = ap(%a, [[12, 8], [6, 2], [1, 2]], offset = 2),

// -----

// An operand for each row is read as before, and the fill of unread columns goes.
nki.kernel @scalar(%x: !nki.tensor<int32[8, 12], hbm>, %out: !nki.tensor<int32[8, 2], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %in = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.memset(dst = %b[0:8, 6:12], value = 1)
  nki.tensor_scalar(dst = %b[0:8, 0:6], data = %a[0:8, 0:6], op0 = bitwise_xor, operand0 = %a[0:8, 5:6])
  nki.tensor_copy(dst = %a, src = %b)
  nki.tensor_copy(dst = %in, src = %a[0:8, 3:5])
  gpsimd.call @f ins(%in) outs(%result) {generated}
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}
// CHECK-LABEL: @scalar
// CHECK:       nki.dma_copy(dst = %a[0:8, 3:6], src = %x[0:8, 3:6])
// CHECK-NEXT:  nki.tensor_scalar(dst = %b[0:8, 3:5], data = %a[0:8, 3:5], op0 = bitwise_xor, operand0 = %a[0:8, 5:6])
// CHECK-NEXT:  nki.tensor_copy(dst = %a[0:8, 3:5], src = %b[0:8, 3:5])
