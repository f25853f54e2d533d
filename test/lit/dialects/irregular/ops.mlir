// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

nki.kernel @marked() {
  %a = nki.alloc : !nki.tensor<int32[8, 6], sbuf>
  nki.tensor_copy(dst = %a, src = %a) {region = #irregular.member<@unlifted>}
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %a, op = add) {region = #irregular.member<@f, tile 1, data1 = in 0, data2 at 4 = in 1, out 0>}
  nki.return None
}
irregular.table @t : !nki.tensor<int16[3, 2], hbm> = [1, -2, 3, 4, 5, 6]
irregular.map @f tiles [128, 8] chunks 2 (%x: int32[6] in [-1, 9], %y: float32[2]) -> (int32[6], uint32[2]) attributes {premises = #nki.literal<["--freeze t"]>} {
  %first = irregular.take %x[0]
  %index = irregular.checked_index %first below 3
  %row = irregular.lookup @t[%index] : i32
  %mixed = irregular.take %row[1, 0], %x[5, 5, 2], %index[0]
  %scale = irregular.constant [0.5, -0.0] : f32
  %scaled = arith.mulf %y, %scale : f32
  %signed = irregular.round %scaled
  %unsigned = irregular.round unsigned %scaled
  %high = gpsimd.mulhi %signed, %unsigned
  irregular.yield %mixed, %high : i32, i32
}
irregular.declined 3 "a reason"
irregular.declined 12 "too slow" [3.1, 4.5] unless "--offload always"

// CHECK:      nki.kernel @marked() {
// CHECK-NEXT:   %a = nki.alloc : !nki.tensor<int32[8, 6], sbuf>
// CHECK-NEXT:   nki.tensor_copy(dst = %a, src = %a) {region = #irregular.member<@unlifted>}
// CHECK-NEXT:   nki.tensor_tensor(dst = %a, data1 = %a, data2 = %a, op = add) {region = #irregular.member<@f, tile 1, data1 = in 0, data2 at 4 = in 1, out 0>}
// CHECK-NEXT:   nki.return None
// CHECK-NEXT: }
// CHECK-NEXT: irregular.table @t : !nki.tensor<int16[3, 2], hbm> = [1, -2, 3, 4, 5, 6]
// CHECK-NEXT: irregular.map @f tiles [128, 8] chunks 2 (%x: int32[6] in [-1, 9], %y: float32[2]) -> (int32[6], uint32[2]) attributes {premises = #nki.literal<["--freeze t"]>} {
// CHECK-NEXT:   %first = irregular.take %x[0]
// CHECK-NEXT:   %index = irregular.checked_index %first below 3
// CHECK-NEXT:   %row = irregular.lookup @t[%index] : i32
// CHECK-NEXT:   %mixed = irregular.take %row[1, 0], %x[5, 5, 2], %index[0]
// CHECK-NEXT:   %scale = irregular.constant [0.5, -0.0] : f32
// CHECK-NEXT:   %scaled = arith.mulf %y, %scale : f32
// CHECK-NEXT:   %signed = irregular.round %scaled
// CHECK-NEXT:   %unsigned = irregular.round unsigned %scaled
// CHECK-NEXT:   %high = gpsimd.mulhi %signed, %unsigned
// CHECK-NEXT:   irregular.yield %mixed, %high : i32, i32
// CHECK-NEXT: }
// CHECK-NEXT: irregular.declined 3 "a reason"
// CHECK-NEXT: irregular.declined 12 "too slow" [3.1, 4.5] unless "--offload always"
