// RUN: REJECTED

// Both ends of a copy have elements of one size.
gpsimd.operator @f ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %n = gpsimd.core
  %bytes = memref.alloca() : memref<8xi8>
  %t = gpsimd.dma %out[%n, %n] from %bytes[%n, %n] size %n x %n : !nki.tensor<int32[8, 4], sbuf>, memref<8xi8>
}
// CHECK: expected elements of 4 bytes at both ends

// -----

// A copy is between memories.
gpsimd.operator @f ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %n = gpsimd.core
  %t = gpsimd.dma %out[%n, %n] from %n[%n, %n] size %n x %n : !nki.tensor<int32[8, 4], sbuf>, i32
}
// CHECK: expected a tile or a buffer, found i32

// -----

// Negative pitches are undocumented.
gpsimd.operator @f ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %n = gpsimd.core
  %t = gpsimd.dma %out[%n, %n] pitch -1 from %params[%n, %n] size %n x %n : !nki.tensor<int32[8, 4], sbuf>, !nki.tensor<int32[1, 16], sbuf>
}
// CHECK: expected a pitch of 0 or more

// -----

// A load gives one element.
gpsimd.operator @f ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %n = gpsimd.core
  %x = gpsimd.load %out[%n, %n] : !nki.tensor<int32[8, 4], sbuf>, i16
}
// CHECK: expected an element of i32, found i16

// -----

// A store takes one element.
gpsimd.operator @f ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %n = gpsimd.core
  %x = arith.constant 1 : i8
  gpsimd.store %x, %out[%n, %n] : !nki.tensor<int32[8, 4], sbuf>, i8
}
// CHECK: expected an element of i32, found i8

// -----

// The addresses are in the runner's tile.
gpsimd.operator @f ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %table = gpsimd.hbm %out[0] : memref<8xi32>
}
// CHECK: expected a tile of 1 x 16 words

// -----

// The runner maps 14 tensors.
gpsimd.operator @f ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %table = gpsimd.hbm %params[14] : memref<8xi32>
}
// CHECK: expected a tensor from 0 to 13, found 14

// -----

// A mapped tensor is flat.
gpsimd.operator @f ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %table = gpsimd.hbm %params[0] : memref<2x8xi32>
}
// CHECK: expected one dimension

// -----

// A mapped tensor is not stored to.
gpsimd.operator @f ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %n = gpsimd.core
  %table = gpsimd.hbm %params[0] : memref<8xi32>
  %zero = arith.constant 0 : index
  memref.store %n, %table[%zero] : memref<8xi32>
}
// CHECK: expected only reads of it, found memref.store

// -----

// Nor is it copied to.
gpsimd.operator @f ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %n = gpsimd.core
  %table = gpsimd.hbm %params[0] : memref<8xi32>
  %t = gpsimd.dma %table[%n, %n] from %out[%n, %n] size %n x %n : memref<8xi32>, !nki.tensor<int32[8, 4], sbuf>
}
// CHECK: expected only reads of it, found gpsimd.dma

// -----

// A barrier counts on zeros in the scratch tile.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  gpsimd.barrier
}
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  gpsimd.call @f ins() outs(%a) {needs_scratch = #nki.literal<false>}
  nki.return None
}
// CHECK: expected @f to be an operator without barriers and scans
