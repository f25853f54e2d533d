// RUN: REJECTED

// The operator's name goes into C++.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  gpsimd.call @"a-b" ins() outs(%a)
  nki.return None
}
// CHECK: expected a C identifier as operator, found 'a-b'

// -----

// A call has an output.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  gpsimd.call @f ins(%a) outs()
  nki.return None
}
// CHECK: expected at most 8 inputs and 1 to 8 outputs, found 1 and 0

// -----

// A call has at most eight inputs.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  gpsimd.call @f ins(%a, %a, %a, %a, %a, %a, %a, %a, %a) outs(%b)
  nki.return None
}
// CHECK: expected at most 8 inputs and 1 to 8 outputs, found 9 and 1

// -----

// Cores cannot reach PSUM.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %p = nki.alloc : !nki.tensor<int32[8, 4], psum>
  gpsimd.call @f ins(%p) outs(%a)
  nki.return None
}
// CHECK: expected every tile of a call in sbuf, found one in psum

// -----

// A call's tiles are views.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  gpsimd.call @f ins(3) outs(%a)
  nki.return None
}
// CHECK: expected a view of a tensor

// -----

// A call's tiles have fixed addresses.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %r = nki.register_alloc
  gpsimd.call @f ins(ap(%b, [[2, 8], [1, 1]], scalar_offset = %r below 2 by 4 bytes)) outs(%a)
  nki.return None
}
// CHECK: expected tiles at fixed addresses, found a run-time offset

// -----

// A marker has codes for only some types.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %tiny = nki.alloc : !nki.tensor<float8_e5m2[8, 4], sbuf>
  gpsimd.call @f ins(%tiny) outs(%a)
  nki.return None
}
// CHECK: expected a tile of int8, uint8, int16, uint16, bfloat16, float16, int32, uint32, float32, found float8_e5m2

// -----

// A marker holds only so many dimensions.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %deep = nki.alloc : !nki.tensor<int32[2, 3, 3, 3, 3, 3], sbuf>
  gpsimd.call @f ins(%deep[0:2, 0:2, 0:2, 0:2, 0:2, 0:2]) outs(%a)
  nki.return None
}
// CHECK: expected at most 3 free dimensions in a tile, found 5

// -----

// What a call records is well formed.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  gpsimd.call @f ins() outs(%a) {modelled_ns = #nki.literal<3>}
  nki.return None
}
// CHECK: expected a count as 'replaces', two times as 'modelled_ns' and flags as 'premises'

// -----

// An operator has an output.
gpsimd.operator @f ins(%in: !nki.tensor<int32[8, 4], sbuf>) outs() {
}
// CHECK: expected at most 8 inputs and 1 to 8 outputs, found 1 and 0

// -----

// An operator takes tiles.
gpsimd.operator @f ins() outs(%out: i32) {
}
// CHECK: expected an nki.tensor, found i32

// -----

// An operator's tiles are in SBUF.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], hbm>) {
}
// CHECK: expected tiles in sbuf, found !nki.tensor<int32[8, 4], hbm>

// -----

// Buffers fit the stack.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %buffer = memref.alloca() : memref<16384xi32>
}
// CHECK: expected at most 61440 bytes of local buffers, found 65536

// -----

// Buffers hold integers.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %buffer = memref.alloca() : memref<4xf32>
}
// CHECK: expected a buffer of integers, found memref<4xf32>

// -----

// Buffers hold whole bytes.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %buffer = memref.alloca() : memref<4xi1>
}
// CHECK: expected a fixed shape of 8, 16 or 32-bit elements, found memref<4xi1>

// -----

// A count is not negative.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %begin, %end = gpsimd.split -1
}
// CHECK: expected an unsigned 32-bit count, found -1

// -----

// A copy does not convert.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %c = arith.constant 1 : index
  %buffer = memref.alloca() : memref<1x4xi16>
  %ticket = gpsimd.flush %out[%c size %c, %c size 4], %buffer[%c] : !nki.tensor<int32[8, 4], sbuf>, memref<1x4xi16>
}
// CHECK: expected a buffer of 32-bit elements

// -----

// A copy moves something.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %c = arith.constant 1 : index
  %buffer = memref.alloca() : memref<1x4xi32>
  %ticket = gpsimd.flush %out[%c size %c, %c size 0], %buffer[%c] : !nki.tensor<int32[8, 4], sbuf>, memref<1x4xi32>
}
// CHECK: expected a row of 1 to 16 bytes, found 0

// -----

// A copy stays inside a partition.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %c = arith.constant 1 : index
  %buffer = memref.alloca() : memref<1x8xi32>
  %ticket = gpsimd.flush %out[%c size %c, %c size 5], %buffer[%c] : !nki.tensor<int32[8, 4], sbuf>, memref<1x8xi32>
}
// CHECK: expected a row of 1 to 16 bytes, found 20

// -----

// A row fits its slot.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %c = arith.constant 1 : index
  %buffer = memref.alloca() : memref<2x2xi32>
  %ticket = gpsimd.flush %out[%c size %c, %c size 4], %buffer[%c] : !nki.tensor<int32[8, 4], sbuf>, memref<2x2xi32>
}
// CHECK: expected a slot of at least 4 elements, found 2

// -----

// Data fills its buffer.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %data = gpsimd.data : memref<2xi32> = [1]
}
// CHECK: expected 2 unsigned values of 32 bits

// -----

// Data fits its elements.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %data = gpsimd.data : memref<2xi8> = [1, 256]
}
// CHECK: expected 2 unsigned values of 8 bits

// -----

// Data is a list.
gpsimd.operator @f ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %data = gpsimd.data : memref<1xi32> = 1
}
// CHECK: expected 1 unsigned values of 32 bits
