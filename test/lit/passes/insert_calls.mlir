// RUN: gpsimd-opt %s --split-input-file -p insert-calls | filecheck %s

// The member gives way to a call on fresh tiles, and a map of the call's name.
nki.kernel @double(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add) {region = #irregular.member<@f, data1 = in 0, out 0>}
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: @double
// CHECK-NOT:   nki.tensor_tensor
// CHECK:       nki.tensor_copy(dst = [[IN:%[a-z_0-9]+]], src = %a
// CHECK-NOT:   nki.tensor_tensor
// CHECK:       gpsimd.call [[NAME:@[a-z_0-9]+]] ins([[IN]]) outs([[OUT:%[a-z_0-9]+]]) {replaces = #nki.literal<1>
// CHECK:       nki.tensor_copy(dst = %b, src = [[OUT]]
// CHECK:       nki.dma_copy(dst = %x, src = %b)
// CHECK:       irregular.map [[NAME]] tiles [8]

// -----

// Two tiles lie side by side in one call, and the short one is padded first.
nki.kernel @ragged(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[3, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  %c = nki.alloc : !nki.tensor<int32[3, 4], sbuf>
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add) {region = #irregular.member<@f, data1 = in 0, out 0>}
  nki.dma_copy(dst = %c, src = %y)
  nki.tensor_tensor(dst = %c, data1 = %c, data2 = %c, op = add) {region = #irregular.member<@f, tile 1, data1 = in 0, out 0>}
  nki.dma_copy(dst = %y, src = %c)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
irregular.map @f tiles [8, 3] (%v: int32[4]) -> (int32[4]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: @ragged
// CHECK:       [[IN:%[a-z_0-9]+]] = nki.alloc : !nki.tensor<int32[8, 8], sbuf>
// CHECK:       nki.memset(dst = [[IN]]
// CHECK:       nki.tensor_copy(dst = [[IN]][0:3, 4:8], src = %c
// CHECK:       gpsimd.call {{.*}} ins([[IN]])
// CHECK-NOT:   gpsimd.call
