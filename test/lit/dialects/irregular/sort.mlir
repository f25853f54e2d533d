// RUN: ROUNDTRIP

irregular.sort @f (!nki.tensor<float32[2, 20], sbuf>) -> (!nki.tensor<uint16[2, 16], sbuf>, !nki.tensor<float32[2, 20], sbuf>) with (results = [claims, remaining], count = 16, struck = 8)

// CHECK: irregular.sort @f (!nki.tensor<float32[2, 20], sbuf>) -> (!nki.tensor<uint16[2, 16], sbuf>, !nki.tensor<float32[2, 20], sbuf>) with (results = [claims, remaining], count = 16, struck = 8)
