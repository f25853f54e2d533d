// RUN: gpsimd-opt %s --split-input-file -p find-regions | filecheck %s

// A chain of integer instructions is one region. Loads and stores stay outside.
nki.kernel @chain(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_scalar(dst = %b, data = %a, op0 = right_shift, operand0 = 3)
  nki.tensor_tensor(dst = %b, data1 = %b, data2 = %a, op = add)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @chain
// CHECK-NOT:   nki.dma_copy({{.*}}#irregular.member
// CHECK:       nki.tensor_scalar({{.*}}#irregular.member<[[REGION:@.*]]>
// CHECK-NEXT:  nki.tensor_tensor({{.*}}#irregular.member<[[REGION]]>
// CHECK-NEXT:  nki.dma_copy(dst = %x, src = %b){{$}}

// -----

// A path through HBM leaves the region, so what follows is another one.
nki.kernel @through_hbm(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_scalar(dst = %b, data = %a, op0 = right_shift, operand0 = 3)
  nki.dma_copy(dst = %x, src = %b)
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %b, data2 = %a, op = add)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @through_hbm
// CHECK:       nki.tensor_scalar({{.*}}#irregular.member<@region0>
// CHECK:       nki.tensor_tensor({{.*}}#irregular.member<@region1>

// -----

// A declared range shows that float32 does not round.
nki.kernel @ranged(%x: !nki.tensor<int32[8, 4], hbm>) {
  nki.range %x in [0, 1000]
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_scalar(dst = %b, data = %a, op0 = multiply, operand0 = 3)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @ranged
// CHECK:       nki.tensor_scalar({{.*}}#irregular.member
// CHECK-NOT:   irregular.declined

// -----

// The region takes the copy that hands its result to an idiom, but not what follows that call.
nki.kernel @handed_on(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %c = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %a, op = add)
  nki.tensor_copy(dst = %b, src = %a, engine = vector) {generated}
  gpsimd.call @f ins(%b) outs(%c) {generated}
  nki.tensor_scalar(dst = %c, data = %c, op0 = bitwise_and, operand0 = 7) {generated}
  nki.dma_copy(dst = %x, src = %c)
  nki.return %x
}
// CHECK-LABEL: @handed_on
// CHECK:       nki.tensor_tensor({{.*}}#irregular.member<@region0>
// CHECK-NEXT:  nki.tensor_copy({{.*}}#irregular.member<@region0>
// CHECK-NOT:   irregular.member

// -----

// Nothing reads the rows of the gather, so only its bounds check is left, and that needs no DMA.
nki.kernel @bare_check(%x: !nki.tensor<int32[8, 1], hbm>, %t: !nki.tensor<int32[3, 1], hbm>) {
  nki.frozen %t = [7, 1, 4]
  %a = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %a, op = add)
  nki.dma_copy(dst = %b, src = ap(%t, [[1, 8], [1, 1]], vector_offset = %a below 3 by 4 bytes))
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %a, op = multiply)
  nki.dma_copy(dst = %x, src = %a)
  nki.return %x
}
// CHECK-LABEL: @bare_check
// CHECK:       nki.tensor_tensor({{.*}}#irregular.member<@region0>
// CHECK-NEXT:  nki.dma_copy({{.*}}#irregular.member<@region0>
// CHECK-NEXT:  nki.tensor_tensor({{.*}}#irregular.member<@region0>
