// RUN: gpsimd-opt %s --split-input-file -p merge-regions | UNCHANGED

// The maps compute different things.
nki.kernel @different(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %c = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add) {region = #irregular.member<@f, data1 = in 0, out 0>}
  nki.dma_copy(dst = %c, src = %y)
  nki.tensor_tensor(dst = %c, data1 = %c, data2 = %c, op = multiply) {region = #irregular.member<@g, data1 = in 0, out 0>}
  nki.dma_copy(dst = %y, src = %c)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
irregular.map @g tiles [8] (%v: int32[4]) -> (int32[4]) {
  %r = arith.muli %v, %v : i32
  irregular.yield %r : i32
}

// -----

// The second needs the result of the first.
nki.kernel @dependent(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %c = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add) {region = #irregular.member<@f, data1 = in 0, out 0>}
  nki.tensor_tensor(dst = %c, data1 = %b, data2 = %b, op = add) {region = #irregular.member<@g, data1 = in 0, out 0>}
  nki.dma_copy(dst = %x, src = %c)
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
