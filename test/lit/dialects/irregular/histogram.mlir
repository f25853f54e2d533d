// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

irregular.histogram @f (!nki.tensor<int32[8, 4], sbuf>) -> (!nki.tensor<int32[1, 10], sbuf>) with (edges = [-4, 0, 9], slots = [-1, 1, 0, -1], group = 4, sums = true, shares = 2, packed = false)
// CHECK: irregular.histogram @f (!nki.tensor<int32[8, 4], sbuf>) -> (!nki.tensor<int32[1, 10], sbuf>) with (edges = [-4, 0, 9], slots = [-1, 1, 0, -1], group = 4, sums = true, shares = 2, packed = false)
