// RUN: REJECTED

irregular.histogram @f (!nki.tensor<float32[8, 4], sbuf>) -> (!nki.tensor<int32[1, 2], sbuf>) with (edges = [0, 4, 8], slots = [-1, 0, 1, -1], group = 1, sums = false, shares = 1, packed = false)
// CHECK: expected one tile of int32 or uint32 keys

// -----

irregular.histogram @f (!nki.tensor<int32[8, 4], sbuf>) -> (!nki.tensor<int32[1, 2], sbuf>) with (edges = [0, 4.5, 8], slots = [-1, 0, 1, -1], group = 1, sums = false, shares = 1, packed = false)
// CHECK: expected integers as 'edges' and 'slots'

// -----

irregular.histogram @f (!nki.tensor<int32[8, 4], sbuf>) -> (!nki.tensor<int32[1, 2], sbuf>) with (edges = [0, 8, 4], slots = [-1, 0, 1, -1], group = 1, sums = false, shares = 1, packed = false)
// CHECK: expected ascending edges from -2147483647 to 2147483647, found [0, 8, 4]

// -----

irregular.histogram @f (!nki.tensor<int32[8, 4], sbuf>) -> (!nki.tensor<int32[1, 2], sbuf>) with (edges = [0, 4, 8], slots = [-1, 0, 1, -1], group = 1, sums = false, shares = 1, packed = true)
// CHECK: expected ascending edges from 1 to 255, found [0, 4, 8]

// -----

irregular.histogram @f (!nki.tensor<int32[8, 4], sbuf>) -> (!nki.tensor<int32[1, 2], sbuf>) with (edges = [0, 4, 8], slots = [0, 1], group = 1, sums = false, shares = 1, packed = false)
// CHECK: expected 4 slots, each a bin or -1 and not all -1, found [0, 1]

// -----

irregular.histogram @f (!nki.tensor<int32[8, 4], sbuf>) -> (!nki.tensor<int32[1, 2], sbuf>) with (edges = [0, 4, 8], slots = [-1, 0, 1, -1], group = 3, sums = false, shares = 1, packed = false)
// CHECK: expected a group that divides 4 keys, found 3

// -----

irregular.histogram @f (!nki.tensor<int32[8, 3], sbuf>) -> (!nki.tensor<int32[1, 2], sbuf>) with (edges = [1, 2, 3], slots = [-1, 0, 1, -1], group = 3, sums = false, shares = 1, packed = true)
// CHECK: expected packed groups that straddle no words, found groups of 3

// -----

irregular.histogram @f (!nki.tensor<int32[8, 4], sbuf>) -> (!nki.tensor<int32[1, 2], sbuf>) with (edges = [0, 4, 8], slots = [-1, 0, 1, -1], group = 1, sums = false, shares = 9, packed = false)
// CHECK: expected 1 to 8 shares, found 9

// -----

irregular.histogram @f (!nki.tensor<int32[8, 4], sbuf>) -> (!nki.tensor<int32[1, 3], sbuf>) with (edges = [0, 4, 8], slots = [-1, 0, 1, -1], group = 1, sums = false, shares = 1, packed = false)
// CHECK: expected one result of int32[1, 2]
