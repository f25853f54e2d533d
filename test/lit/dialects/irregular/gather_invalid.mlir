// RUN: REJECTED

irregular.gather @f (!nki.tensor<int32[2, 8], sbuf>, !nki.tensor<int32[32, 3], sbuf>, !nki.tensor<int32[5, 1], sbuf>, !nki.tensor<int32[5, 2], sbuf>) -> (!nki.tensor<int32[32, 6], sbuf>, !nki.tensor<int32[2, 8], sbuf>) with (extent = 8, stride = 2, width = 2, gathers_before = [1], heights = [])
// CHECK: expected gathers_before and heights to list each scatter

// -----

irregular.gather @f (!nki.tensor<int32[2, 8], sbuf>, !nki.tensor<int32[32, 3], sbuf>, !nki.tensor<int32[5, 1], sbuf>, !nki.tensor<int32[5, 2], sbuf>) -> (!nki.tensor<int32[32, 6], sbuf>, !nki.tensor<int32[2, 8], sbuf>) with (extent = 8, stride = 2, width = 2, gathers_before = [], heights = [])
// CHECK: expected (table, indices) -> (rows), or with scatters

// -----

irregular.gather @f (!nki.tensor<int32[2, 8], sbuf>, !nki.tensor<int16[32, 3], sbuf>) -> (!nki.tensor<int32[32, 6], sbuf>) with (extent = 8, stride = 2, width = 2, gathers_before = [], heights = [])
// CHECK: expected 32-bit integers as indices and places

// -----

irregular.gather @f (!nki.tensor<int32[2, 8], sbuf>, !nki.tensor<int32[32, 3], sbuf>) -> (!nki.tensor<uint8[32, 6], sbuf>) with (extent = 8, stride = 2, width = 2, gathers_before = [], heights = [])
// CHECK: expected values and results of int32, like the table

// -----

irregular.gather @f (!nki.tensor<int32[2, 8], sbuf>, !nki.tensor<int32[32, 3], sbuf>) -> (!nki.tensor<int32[32, 6], sbuf>) with (extent = 9, stride = 2, width = 2, gathers_before = [], heights = [])
// CHECK: expected rows that lie apart and within

// -----

irregular.gather @f (!nki.tensor<int32[2, 8], sbuf>, !nki.tensor<int32[8, 3], sbuf>) -> (!nki.tensor<int32[8, 6], sbuf>) with (extent = 8, stride = 2, width = 2, gathers_before = [], heights = [])
// CHECK: expected a multiple of 32 partitions of indices, found 8

// -----

irregular.gather @f (!nki.tensor<int32[2, 8], sbuf>, !nki.tensor<int32[32, 3], sbuf>) -> (!nki.tensor<int32[32, 3], sbuf>) with (extent = 8, stride = 2, width = 2, gathers_before = [], heights = [])
// CHECK: expected results, places and values of shapes [(32, 6)], found [(32, 3)]

// -----

irregular.gather @f (!nki.tensor<int32[2, 8], sbuf>, !nki.tensor<int32[32, 3], sbuf>, !nki.tensor<int32[5, 1], sbuf>, !nki.tensor<int32[5, 2], sbuf>) -> (!nki.tensor<int32[32, 6], sbuf>, !nki.tensor<int32[2, 8], sbuf>) with (extent = 8, stride = 2, width = 2, gathers_before = [4], heights = [5])
// CHECK: expected positive heights, and gathers_before to rise from 0 to at most 3
