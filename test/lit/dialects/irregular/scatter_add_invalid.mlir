// RUN: REJECTED

irregular.scatter_add @sums (!nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 2], sbuf>, !nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 1], sbuf>) -> (!nki.tensor<int32[128, 1], sbuf>, !nki.tensor<uint32[128, 1], sbuf>, !nki.tensor<uint32[8, 64], sbuf>, !nki.tensor<uint16[8, 130], sbuf>) with (rows = 0, width = 1, padding = 6, checked = true, packed = false, expected_exact = true, expected_updates = 40, expected_rows = 9, expected_runs = 8)
// CHECK: expected a table of at least one row of 1 to 2048 elements, found 0 x 1

// -----

irregular.scatter_add @sums (!nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 2], sbuf>, !nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 1], sbuf>) -> (!nki.tensor<int32[128, 1], sbuf>, !nki.tensor<uint32[128, 1], sbuf>, !nki.tensor<uint32[8, 64], sbuf>, !nki.tensor<uint16[8, 130], sbuf>) with (rows = 100, width = 2, padding = 6, checked = true, packed = true, expected_exact = true, expected_updates = 40, expected_rows = 9, expected_runs = 8)
// CHECK: expected packed steps with a width of 1, not 2

// -----

irregular.scatter_add @sums (!nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 2], sbuf>, !nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 1], sbuf>) -> (!nki.tensor<int32[128, 1], sbuf>, !nki.tensor<uint32[128, 1], sbuf>, !nki.tensor<uint32[8, 64], sbuf>, !nki.tensor<uint16[8, 130], sbuf>) with (rows = 100, width = 2048, padding = 6, checked = true, packed = false, expected_exact = true, expected_updates = 40, expected_rows = 9, expected_runs = 8)
// CHECK: expected at most 4096 targets and updates in a partition, found 4098

// -----

irregular.scatter_add @sums (!nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 2], sbuf>, !nki.tensor<int32[128, 2], sbuf>, !nki.tensor<float32[128, 1], sbuf>) -> (!nki.tensor<int32[128, 2], sbuf>, !nki.tensor<uint32[128, 1], sbuf>, !nki.tensor<uint32[8, 64], sbuf>, !nki.tensor<uint16[8, 130], sbuf>) with (rows = 100, width = 1, padding = 6, checked = true, packed = false, expected_exact = true, expected_updates = 40, expected_rows = 9, expected_runs = 8)
// CHECK: expected the tiles (sums: int32[128, 1], are_floats: uint32[128, 1], runs: uint32[8, 64], starts: uint16[8, 130])
