// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

irregular.gather @f (!nki.tensor<int32[2, 8], sbuf>, !nki.tensor<int32[32, 3], sbuf>, !nki.tensor<int32[5, 1], sbuf>, !nki.tensor<int32[5, 2], sbuf>) -> (!nki.tensor<int32[32, 6], sbuf>, !nki.tensor<int32[2, 8], sbuf>) with (extent = 8, stride = 2, width = 2, gathers_before = [1], heights = [5])
// CHECK: irregular.gather @f (!nki.tensor<int32[2, 8], sbuf>, !nki.tensor<int32[32, 3], sbuf>, !nki.tensor<int32[5, 1], sbuf>, !nki.tensor<int32[5, 2], sbuf>) -> (!nki.tensor<int32[32, 6], sbuf>, !nki.tensor<int32[2, 8], sbuf>) with (extent = 8, stride = 2, width = 2, gathers_before = [1], heights = [5])
