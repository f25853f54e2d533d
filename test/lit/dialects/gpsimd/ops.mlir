// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

nki.kernel @caller() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  gpsimd.call @f ins(%a) outs(%b) {replaces = #nki.literal<7>}
  gpsimd.call @by_hand ins() outs(%a[0:8, 0:2], %b)
  nki.return None
}
gpsimd.operator @f ins(%in: !nki.tensor<int32[8, 4], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %buffer = memref.alloca() : memref<1x1x4xi32>
  %data = gpsimd.data : memref<2xi32> = [7, 4294967295]
  %begin, %end = gpsimd.split 8
  %fetched = gpsimd.fetch %in[%begin size %one, %zero size 4], %buffer[%zero] : !nki.tensor<int32[8, 4], sbuf>, memref<1x1x4xi32>
  gpsimd.wait for %fetched
  %x = memref.load %data[%one] : memref<2xi32>
  %high = gpsimd.mulhi %x, %x
  gpsimd.fail
  %flushed = gpsimd.flush %out[%begin size %one, %zero size 4], %buffer[%zero] : !nki.tensor<int32[8, 4], sbuf>, memref<1x1x4xi32>
  gpsimd.wait
}

// CHECK:      nki.kernel @caller() {
// CHECK-NEXT:   %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
// CHECK-NEXT:   %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
// CHECK-NEXT:   gpsimd.call @f ins(%a) outs(%b) {replaces = #nki.literal<7>}
// CHECK-NEXT:   gpsimd.call @by_hand ins() outs(%a[0:8, 0:2], %b)
// CHECK-NEXT:   nki.return None
// CHECK-NEXT: }
// CHECK-NEXT: gpsimd.operator @f ins(%in: !nki.tensor<int32[8, 4], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
// CHECK-NEXT:   %zero = arith.constant 0 : index
// CHECK-NEXT:   %one = arith.constant 1 : index
// CHECK-NEXT:   %buffer = memref.alloca() : memref<1x1x4xi32>
// CHECK-NEXT:   %data = gpsimd.data : memref<2xi32> = [7, 4294967295]
// CHECK-NEXT:   %begin, %end = gpsimd.split 8
// CHECK-NEXT:   %fetched = gpsimd.fetch %in[%begin size %one, %zero size 4], %buffer[%zero] : !nki.tensor<int32[8, 4], sbuf>, memref<1x1x4xi32>
// CHECK-NEXT:   gpsimd.wait for %fetched
// CHECK-NEXT:   %x = memref.load %data[%one] : memref<2xi32>
// CHECK-NEXT:   %high = gpsimd.mulhi %x, %x
// CHECK-NEXT:   gpsimd.fail
// CHECK-NEXT:   %flushed = gpsimd.flush %out[%begin size %one, %zero size 4], %buffer[%zero] : !nki.tensor<int32[8, 4], sbuf>, memref<1x1x4xi32>
// CHECK-NEXT:   gpsimd.wait
// CHECK-NEXT: }
