// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

irregular.scatter_add @sums (!nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 2], sbuf>, !nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 1], sbuf>) -> (!nki.tensor<int32[128, 1], sbuf>, !nki.tensor<uint32[128, 1], sbuf>, !nki.tensor<uint32[8, 64], sbuf>, !nki.tensor<uint16[8, 130], sbuf>) with (rows = 100, width = 1, padding = 6, checked = true, packed = false, expected_exact = true, expected_updates = 40, expected_rows = 9, expected_runs = 8)
// CHECK: irregular.scatter_add @sums (!nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 2], sbuf>, !nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 1], sbuf>) -> (!nki.tensor<int32[128, 1], sbuf>, !nki.tensor<uint32[128, 1], sbuf>, !nki.tensor<uint32[8, 64], sbuf>, !nki.tensor<uint16[8, 130], sbuf>) with (rows = 100, width = 1, padding = 6, checked = true, packed = false, expected_exact = true, expected_updates = 40, expected_rows = 9, expected_runs = 8)
