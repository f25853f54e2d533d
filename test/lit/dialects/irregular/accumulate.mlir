// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

irregular.accumulate @f (!nki.tensor<int32[1, 16], sbuf>, !nki.tensor<int32[1, 3], sbuf>) -> (!nki.tensor<uint16[2, 4], sbuf>) with (cell = [0, 6, 32, 1, 0, 4, 255], weight = [0, 6, 32, 1, 0, 0, 15], lists = [[0, 1, 2, 2]], cells = 8, expected_lists = 1, expected_entries = 4)
// CHECK: irregular.accumulate @f (!nki.tensor<int32[1, 16], sbuf>, !nki.tensor<int32[1, 3], sbuf>) -> (!nki.tensor<uint16[2, 4], sbuf>) with (cell = [0, 6, 32, 1, 0, 4, 255], weight = [0, 6, 32, 1, 0, 0, 15], lists = {{\[}}[0, 1, 2, 2]], cells = 8, expected_lists = 1, expected_entries = 4)
