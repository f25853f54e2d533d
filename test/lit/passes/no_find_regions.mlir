// RUN: gpsimd-opt %s --split-input-file -p find-regions | filecheck %s

// Without a range, the product may be rounded.
nki.kernel @rounded(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_scalar(dst = %b, data = %a, op0 = multiply, operand0 = 3)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @rounded
// CHECK-NOT:   irregular.member
// CHECK:       irregular.declined 1 "its integers may pass 2^24{{.*}}" unless "--range ARG=LO:HI"

// -----

// Floating-point work is for the other engines.
nki.kernel @dense(%x: !nki.tensor<bfloat16[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<bfloat16[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<bfloat16[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = multiply)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @dense
// CHECK-NOT:   irregular.member
// CHECK:       irregular.declined 1 "floating-point work

// -----

// The hardware's result is not documented for every count.
nki.kernel @any_shift(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = left_shift)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @any_shift
// CHECK-NOT:   irregular.member
// CHECK:       irregular.declined 1 "a shift count may lie outside 0 to 31

// -----

// The remark names the assumption that would help.
nki.kernel @overflow(%x: !nki.tensor<uint32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<uint32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<uint32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @overflow
// CHECK-NOT:   irregular.member
// CHECK:       irregular.declined 1 {{.*}} unless "--assume uint32-wraps"

// -----

// Calls are only known to work before the first run-time loop.
nki.kernel @after_loop(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.fori_loop(lower = 0, upper = 2) do {
  ^bb0(%i: !nki.register):
    nki.dma_copy(dst = %a, src = %x)
  }
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
// CHECK-LABEL: @after_loop
// CHECK-NOT:   irregular.member
// CHECK:       irregular.declined 1 "it comes in or after a run-time loop

// -----

// A call needs an output, and a bounds check alone has none.
nki.kernel @only_a_check(%x: !nki.tensor<int32[8, 1], hbm>, %t: !nki.tensor<int32[3, 1], hbm>) {
  nki.frozen %t = [7, 1, 4]
  %a = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %a, op = add)
  nki.dma_copy(dst = %b, src = ap(%t, [[1, 8], [1, 1]], vector_offset = %a below 3 by 4 bytes))
  nki.return %x
}
// CHECK-LABEL: @only_a_check
// CHECK-NOT:   irregular.member

// -----

// Nor is it an output if only a dead instruction reads it: NKI would drop the call's markers.
nki.kernel @check_and_dead_end(%x: !nki.tensor<int32[8, 1], hbm>, %t: !nki.tensor<int32[3, 1], hbm>) {
  nki.frozen %t = [7, 1, 4]
  %a = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %a, op = add)
  nki.dma_copy(dst = %b, src = ap(%t, [[1, 8], [1, 1]], vector_offset = %a below 3 by 4 bytes))
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %a, op = multiply)
  nki.return %x
}
// CHECK-LABEL: @check_and_dead_end
// CHECK-NOT:   irregular.member

// -----

// The comparison cannot join the sum, whose rows it gets only in part. Alone it is nobody's code.
nki.kernel @only_generated(%x: !nki.tensor<int32[64, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[64, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[64, 4], sbuf>
  %c = nki.alloc : !nki.tensor<int32[64, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %a, op = add)
  nki.memset(dst = %a[0:32, 1:2], value = 0)
  nki.tensor_scalar(dst = %b, data = %a, op0 = not_equal, operand0 = 0.0) {generated}
  gpsimd.call @f ins(%b) outs(%c) {generated}
  nki.dma_copy(dst = %x, src = %c)
  nki.return %x
}
// CHECK-LABEL: @only_generated
// CHECK:       nki.tensor_tensor({{.*}}#irregular.member
// CHECK-NOT:   irregular.member
