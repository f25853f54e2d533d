// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

gpsimd.operator @f ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %core = gpsimd.core
  %table = gpsimd.hbm %params[3] : memref<64xi32>
  %ticket = gpsimd.dma %out[%core, %zero] pitch 2 from %table[%zero, %core] pitch 8 size %two x %two {gpsimd.expected = 4 : i64} : !nki.tensor<int32[8, 4], sbuf>, memref<64xi32>
  gpsimd.wait for %ticket
  gpsimd.barrier
  %word = gpsimd.load %out[%zero, %two] : !nki.tensor<int32[8, 4], sbuf>, i32
  %zeros = gpsimd.leading_zeros %word
  %before, %total = gpsimd.scan %zeros
  gpsimd.store %before, %out[%core, %zero] : !nki.tensor<int32[8, 4], sbuf>, i32
}

// CHECK:      %core = gpsimd.core
// CHECK-NEXT: %table = gpsimd.hbm %params[3] : memref<64xi32>
// CHECK-NEXT: %ticket = gpsimd.dma %out[%core, %zero] pitch 2 from %table[%zero, %core] pitch 8 size %two x %two {gpsimd.expected = 4 : i64} : !nki.tensor<int32[8, 4], sbuf>, memref<64xi32>
// CHECK-NEXT: gpsimd.wait for %ticket
// CHECK-NEXT: gpsimd.barrier
// CHECK-NEXT: %word = gpsimd.load %out[%zero, %two] : !nki.tensor<int32[8, 4], sbuf>, i32
// CHECK-NEXT: %zeros = gpsimd.leading_zeros %word
// CHECK-NEXT: %before, %total = gpsimd.scan %zeros
// CHECK-NEXT: gpsimd.store %before, %out[%core, %zero] : !nki.tensor<int32[8, 4], sbuf>, i32
