// RUN: gpsimd-opt %s --split-input-file -p lift-regions | filecheck %s

// The float32 datapath is spelled out, and the range goes to the port.
nki.kernel @through_float(%x: !nki.tensor<int32[8, 4], hbm>) {
  nki.range %x in [0, 1000]
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_scalar(dst = %b, data = %a, op0 = multiply, operand0 = 3) {region = #irregular.member<@f>}
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @through_float
// CHECK:       nki.tensor_scalar({{.*}}#irregular.member<@f, data = in 0, out 0>
// CHECK:       irregular.map @f tiles [8] (%{{.*}}: int32[4] in [0, 1000]) -> (int32[4]) {{.*}}"--range x=0:1000"
// CHECK:       arith.sitofp
// CHECK:       arith.mulf
// CHECK-NEXT:  irregular.round

// -----

// Two int32 tiles add as integers, and a right shift is logical. One tile is one input.
nki.kernel @native(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_scalar(dst = %b, data = %a, op0 = right_shift, operand0 = 3) {region = #irregular.member<@f>}
  nki.tensor_tensor(dst = %b, data1 = %b, data2 = %a, op = add) {region = #irregular.member<@f>}
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @native
// CHECK:       irregular.map @f tiles [8] ([[X:%.*]]: int32[4]) -> (int32[4])
// CHECK:       [[SHIFTED:%.*]] = arith.shrui [[X]],
// CHECK-NEXT:  [[SUM:%.*]] = arith.addi [[SHIFTED]], [[X]]
// CHECK-NEXT:  irregular.yield [[SUM]]

// -----

// A gather from a frozen tensor keeps its bounds check.
nki.kernel @gather(%x: !nki.tensor<int32[8, 1], hbm>, %t: !nki.tensor<int32[3, 1], hbm>) {
  nki.frozen %t = [7, 1, 4]
  %a = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.dma_copy(dst = %b, src = ap(%t, [[1, 8], [1, 1]], vector_offset = %a below 3 by 4 bytes)) {region = #irregular.member<@f>}
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @gather
// CHECK:       #irregular.member<@f, src_index = in 0, out 0>
// CHECK:       irregular.table [[TABLE:@.*]] : !nki.tensor<int32[3, 1], hbm> = [7, 1, 4]
// CHECK:       irregular.checked_index %{{.*}} below 3
// CHECK-NEXT:  irregular.lookup [[TABLE]]

// -----

// A region that was marked by hand may turn out to be constant.
nki.kernel @constant(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = %a, value = 6)
  nki.tensor_scalar(dst = %a, data = %a, op0 = left_shift, operand0 = 1) {region = #irregular.member<@f>}
  nki.dma_copy(dst = %x, src = %a)
  nki.return %x
}
// CHECK-LABEL: @constant
// CHECK:       irregular.map @f tiles [8] () -> (int32[4])
// CHECK-NEXT:  constant {{.*}}12
