// RUN: gpsimd-opt %s -p order-ports | filecheck %s

// The second column is read first, and written first.
nki.kernel @backwards(%x: !nki.tensor<int32[8, 2], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %c = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a[0:8, 1:2], data2 = %a[0:8, 0:1], op = subtract) {region = #irregular.member<@f, data1 = in 0, data2 = in 1, out 0>}
  nki.tensor_tensor(dst = %c, data1 = %b, data2 = %b, op = add) {region = #irregular.member<@f, out 1>}
  nki.dma_copy(dst = %x[0:8, 1:2], src = %b)
  nki.dma_copy(dst = %x[0:8, 0:1], src = %c)
  nki.return %x
}
irregular.map @f tiles [8] (%u: int32[1], %v: int32[1]) -> (int32[1], int32[1]) {
  %difference = arith.subi %u, %v : i32
  %double = arith.addi %difference, %difference : i32
  irregular.yield %difference, %double : i32, i32
}
// CHECK:       #irregular.member<@f, data1 = in 1, data2 = in 0, out 1>
// CHECK-NEXT:  #irregular.member<@f, out 0>
// CHECK:       irregular.map @f tiles [8] (%v: int32[1], %u: int32[1])
// CHECK-NEXT:  arith.subi %u, %v
// CHECK:       irregular.yield %double, %difference
