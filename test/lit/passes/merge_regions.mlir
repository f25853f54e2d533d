// RUN: gpsimd-opt %s --split-input-file -p merge-regions | filecheck %s

// The same steps on two independent tiles are one map.
nki.kernel @equal(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %c = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add) {region = #irregular.member<@f, data1 = in 0, out 0>}
  nki.dma_copy(dst = %c, src = %y)
  nki.tensor_tensor(dst = %c, data1 = %c, data2 = %c, op = add) {region = #irregular.member<@g, data1 = in 0, out 0>}
  nki.dma_copy(dst = %y, src = %c)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
irregular.map @g tiles [8] (%v: int32[4]) -> (int32[4]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: @equal
// CHECK:       #irregular.member<@f, data1 = in 0, out 0>
// CHECK:       #irregular.member<@f, tile 1, data1 = in 0, out 0>
// CHECK:       irregular.map @f tiles [8, 8]
// CHECK-NOT:   irregular.map

// -----

// A shorter tile joins too.
nki.kernel @ragged(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[3, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  %c = nki.alloc : !nki.tensor<int32[3, 4], sbuf>
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add) {region = #irregular.member<@f, data1 = in 0, out 0>}
  nki.dma_copy(dst = %c, src = %y)
  nki.tensor_tensor(dst = %c, data1 = %c, data2 = %c, op = add) {region = #irregular.member<@g, data1 = in 0, out 0>}
  nki.dma_copy(dst = %y, src = %c)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
irregular.map @g tiles [3] (%v: int32[4]) -> (int32[4]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: @ragged
// CHECK:       irregular.map @f tiles [8, 3]
// CHECK-NOT:   irregular.map

// -----

// Constants that differ become an input, which the instructions' immediates feed.
nki.kernel @offsets(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_scalar(dst = %a, data = %a, op0 = bitwise_xor, operand0 = 5) {region = #irregular.member<@f, data = in 0, out 0>} loc("k.py":1:0)
  nki.dma_copy(dst = %b, src = %y)
  nki.tensor_scalar(dst = %b, data = %b, op0 = bitwise_xor, operand0 = 9) {region = #irregular.member<@g, data = in 0, out 0>} loc("k.py":1:0)
  nki.dma_copy(dst = %y, src = %b)
  nki.dma_copy(dst = %x, src = %a)
  nki.return %x
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  %c = arith.constant 5 : i32 loc("k.py":1:0)
  %r = arith.xori %v, %c : i32 loc("k.py":1:0)
  irregular.yield %r : i32
}
irregular.map @g tiles [8] (%v: int32[4]) -> (int32[4]) {
  %c = arith.constant 9 : i32 loc("k.py":1:0)
  %r = arith.xori %v, %c : i32 loc("k.py":1:0)
  irregular.yield %r : i32
}
// CHECK-LABEL: @offsets
// CHECK:       #irregular.member<@f, data = in 0, operand0 = in 1, out 0>
// CHECK:       #irregular.member<@f, tile 1, data = in 0, operand0 = in 1, out 0>
