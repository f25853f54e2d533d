// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

irregular.compact @f (!nki.tensor<uint32[60, 8], sbuf>, !nki.tensor<uint32[60, 32], sbuf>, !nki.tensor<int32[60, 32], sbuf>) -> (!nki.tensor<int32[128, 24], sbuf>, !nki.tensor<int32[1, 1], sbuf>) with (padding = 1440, bound = 50, batch = 4, expected_hits = 20)
// CHECK:      irregular.compact @f (!nki.tensor<uint32[60, 8], sbuf>, {{.*}}) -> (!nki.tensor<int32[128, 24], sbuf>, !nki.tensor<int32[1, 1], sbuf>)
// CHECK-SAME: with (padding = 1440, bound = 50, batch = 4, expected_hits = 20)
