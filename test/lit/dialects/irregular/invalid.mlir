// RUN: REJECTED

// A tile fits the partitions.
irregular.map @f tiles [128, 129] (%x: int32[2]) -> (int32[2]) {
  irregular.yield %x : i32
}
// CHECK: expected tiles of 1 to 128 rows, found [128, 129]

// -----

// A map has a tile.
irregular.map @f tiles [] (%x: int32[2]) -> (int32[2]) {
  irregular.yield %x : i32
}
// CHECK: expected tiles of 1 to 128 rows, found []

// -----

// A tile has a chunk.
irregular.map @f tiles [8] chunks 0 (%x: int32[2]) -> (int32[2]) {
  irregular.yield %x : i32
}
// CHECK: expected at least one chunk, found 0

// -----

// Tiles are a list.
"irregular.map"() <{sym_name = "f", tile_rows = #nki.literal<8>, chunk_count = #nki.literal<1>, input_ports = #nki.literal<[]>, output_ports = #nki.literal<[]>}> ({
  irregular.yield
}) : () -> ()
// CHECK: expected a list of rows as tiles, found 8

// -----

// Ports are triples.
"irregular.map"() <{sym_name = "f", tile_rows = #nki.literal<[8]>, chunk_count = #nki.literal<1>, input_ports = #nki.literal<[int32]>, output_ports = #nki.literal<[]>}> ({
  irregular.yield
}) : () -> ()
// CHECK: expected [dtype, lanes, bounds] for each port

// -----

// A port has a lane.
irregular.map @f tiles [8] (%x: int32[0]) -> (int32[1]) {
  irregular.yield %x : i32
}
// CHECK: expected a port of at least one lane, found 0

// -----

// Bounds are a pair.
irregular.map @f tiles [8] (%x: int32[2] in [0]) -> (int32[2]) {
  irregular.yield %x : i32
}
// CHECK: expected [low, high]

// -----

// Bounds are of the port's type.
irregular.map @f tiles [8] (%x: uint8[2] in [0, 256]) -> (int32[2]) {
  irregular.yield %x : i32
}
// CHECK: expected ordered bounds within uint8, found (0, 256)

// -----

// Floats have no bounds.
irregular.map @f tiles [8] (%x: float32[2] in [0, 1]) -> (float32[2]) {
  irregular.yield %x : f32
}
// CHECK: expected bounds only on integers, found them on float32

// -----

// Narrow floats are not modelled.
irregular.map @f tiles [8] (%x: bfloat16[2]) -> (int32[2]) {
  irregular.yield %x : i32
}
// CHECK: expected an integer type or float32, found bfloat16

// -----

// Premises are flags.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) attributes {premises = 1} {
  irregular.yield %x : i32
}
// CHECK: expected a list of flags as premises, found 1 : i64

// -----

// The body ends in its own terminator.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  "test.termop"() : () -> ()
}
// CHECK: expected the body to end in irregular.yield

// -----

// Results have the types of the outputs.
irregular.map @f tiles [8] (%x: int32[2]) -> (float32[2]) {
  irregular.yield %x : i32
}
// CHECK: expected outputs (f32), found (i32)

// -----

// Results have the lanes of the outputs.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[3]) {
  irregular.yield %x : i32
}
// CHECK: expected to yield 3 lanes, found 2

// -----

// The body has no memory.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %m = memref.alloca() : memref<4xi32>
  irregular.yield %x : i32
}
// CHECK: expected arith ops with one result, irregular's lane ops or gpsimd.mulhi in a map, found memref.alloca

// -----

// The body has no other effects of a core.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  gpsimd.fail
  irregular.yield %x : i32
}
// CHECK: expected arith ops with one result, irregular's lane ops or gpsimd.mulhi in a map, found gpsimd.fail

// -----

// Ops have one result.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %low, %high = arith.mului_extended %x, %x : i32
  irregular.yield %x : i32
}
// CHECK: expected arith ops with one result, irregular's lane ops or gpsimd.mulhi in a map, found arith.mului_extended

// -----

// Floats are float32.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %c = arith.constant 1.0 : f64
  irregular.yield %x : i32
}
// CHECK: expected one of f32, i1, i8, i16, i32, i64, found f64

// -----

// Only words become floats.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %wide = arith.extui %x : i32 to i64
  %y = arith.uitofp %wide : i64 to f32
  irregular.yield %x : i32
}
// CHECK: expected arith.uitofp between i32 and f32, found i64 to f32

// -----

// Values are defined before their use.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %y = arith.addi %x, %z : i32
  %z = arith.addi %x, %x : i32
  irregular.yield %x : i32
}
// CHECK: expected the operands of arith.addi to be defined before it

// -----

// Operands have equal lanes, or one.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %c = irregular.constant [1, 2, 3] : i32
  %y = arith.addi %x, %c : i32
  irregular.yield %x : i32
}
// CHECK: expected operands of arith.addi with equal lanes, found [2, 3]

// -----

// Constants are of their type.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %c = irregular.constant [1, 2.0] : i32
  irregular.yield %x : i32
}
// CHECK: expected a list of i32 values, found (1, 2.0)

// -----

// Integer constants fit.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %c = irregular.constant [1, 4294967296] : i32
  irregular.yield %x : i32
}
// CHECK: expected values that i32 holds exactly, found 4294967296

// -----

// Float constants are not rounded silently.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %c = irregular.constant [0.5, 0.1] : f32
  irregular.yield %x : i32
}
// CHECK: expected values that f32 holds exactly, found 0.1

// -----

// A take picks lanes that exist.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %y = irregular.take %x[2]
  irregular.yield %x : i32
}
// CHECK: expected a lane below 2, found 2

// -----

// A take picks something.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %y = irregular.take %x[]
  irregular.yield %x : i32
}
// CHECK: expected a lane

// -----

// A take lists lanes for each source.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %y = "irregular.take"(%x, %x) <{lanes = #nki.literal<[[0]]>}> : (i32, i32) -> i32
  irregular.yield %x : i32
}
// CHECK: expected a list of lanes for each source

// -----

// A take does not convert.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %c = arith.constant 1.0 : f32
  %y = irregular.take %x[0], %c[0]
  irregular.yield %x : i32
}
// CHECK: expected sources of one type

// -----

// Some index passes a check.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %y = irregular.checked_index %x below 0
  irregular.yield %x : i32
}
// CHECK: expected a positive 31-bit bound, found 0

// -----

// A lookup names a table.
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %y = irregular.lookup @missing[%x] : i32
  irregular.yield %x : i32
}
// CHECK: expected @missing to be an irregular.table

// -----

// A lookup gives the table's type.
irregular.table @t : !nki.tensor<int32[2, 1], hbm> = [1, 2]
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %y = irregular.lookup @t[%x] : f32
  irregular.yield %x : i32
}
// CHECK: expected a result of i32, found f32

// -----

// A lookup fetches one row.
irregular.table @t : !nki.tensor<int32[2, 1], hbm> = [1, 2]
irregular.map @f tiles [8] (%x: int32[2]) -> (int32[2]) {
  %y = irregular.lookup @t[%x] : i32
  irregular.yield %x : i32
}
// CHECK: expected an index with one lane, found 2

// -----

// A table has two dimensions.
irregular.table @t : !nki.tensor<int32[2], hbm> = [1, 2]
// CHECK: expected rows and columns, found [2]

// -----

// A remark counts instructions.
irregular.declined -1 "why"
// CHECK: expected a number of instructions, found -1

// -----

// A price has two times.
irregular.declined 1 "why" [3.0]
// CHECK: expected times without and with a call, found (3.0,)

// -----

// A mark with ports names a map.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_copy(dst = %a, src = %a) {region = #irregular.member<@missing, out 0>}
  nki.return None
}
irregular.map @f tiles [8] (%x: int32[4]) -> (int32[4]) {
  irregular.yield %x : i32
}
// CHECK: expected @missing to be an irregular.map

// -----

// A mark names a tile of its map.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_copy(dst = %a, src = %a) {region = #irregular.member<@f, tile 1>}
  nki.return None
}
irregular.map @f tiles [8] (%x: int32[4]) -> (int32[4]) {
  irregular.yield %x : i32
}
// CHECK: expected a tile of @f below 1, found 1 on nki.tensor_copy

// -----

// A mark names an input of its map.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_copy(dst = %a, src = %a) {region = #irregular.member<@f, src = in 1>}
  nki.return None
}
irregular.map @f tiles [8] (%x: int32[4]) -> (int32[4]) {
  irregular.yield %x : i32
}
// CHECK: expected an input of @f below 1, found 1 on nki.tensor_copy

// -----

// A mark names an output of its map.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_copy(dst = %a, src = %a) {region = #irregular.member<@f, out 1>}
  nki.return None
}
irregular.map @f tiles [8] (%x: int32[4]) -> (int32[4]) {
  irregular.yield %x : i32
}
// CHECK: expected an output of @f below 1, found 1 on nki.tensor_copy

// -----

// A mark names a parameter of its instruction.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_copy(dst = %a, src = %a) {region = #irregular.member<@f, data = in 0>}
  nki.return None
}
irregular.map @f tiles [8] (%x: int32[4]) -> (int32[4]) {
  irregular.yield %x : i32
}
// CHECK: expected a tile that nki.tensor_copy reads (src), found 'data'

// -----

// What is only written feeds nothing.
nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.tensor_copy(dst = %a, src = %a) {region = #irregular.member<@f, dst = in 0>}
  nki.return None
}
irregular.map @f tiles [8] (%x: int32[4]) -> (int32[4]) {
  irregular.yield %x : i32
}
// CHECK: expected a tile that nki.tensor_copy reads (src), found 'dst'

// -----

// Only instructions are members.
nki.kernel @k() {
  %t = nki.alloc "t" {region = #irregular.member<@f>} : !nki.tensor<int32[8, 4], sbuf>
  nki.return None
}
// CHECK: expected a mark on an instruction with a 'dst' outside loops, found nki.alloc
