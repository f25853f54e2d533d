// RUN: REJECTED

// The addresses come first.
irregular.accumulate @f (!nki.tensor<int32[1, 3], sbuf>) -> (!nki.tensor<uint16[2, 4], sbuf>) with (cell = [0, 6, 32, 1, 0, 4, 255], weight = [0, 6, 32, 1, 0, 0, 15], lists = [[0, 1, 2, 2]], cells = 8, expected_lists = 1, expected_entries = 4)
// CHECK: expected int32[1, 16] addresses and int32 bounds

// -----

// Sums are integers.
irregular.accumulate @f (!nki.tensor<int32[1, 16], sbuf>, !nki.tensor<int32[1, 3], sbuf>) -> (!nki.tensor<float32[2, 4], sbuf>) with (cell = [0, 6, 32, 1, 0, 4, 255], weight = [0, 6, 32, 1, 0, 0, 15], lists = [[0, 1, 2, 2]], cells = 8, expected_lists = 1, expected_entries = 4)
// CHECK: expected one tile of unsigned sums

// -----

// Every cell is in the tile.
irregular.accumulate @f (!nki.tensor<int32[1, 16], sbuf>, !nki.tensor<int32[1, 3], sbuf>) -> (!nki.tensor<uint16[2, 4], sbuf>) with (cell = [0, 6, 32, 1, 0, 4, 255], weight = [0, 6, 32, 1, 0, 0, 15], lists = [[0, 1, 2, 2]], cells = 9, expected_lists = 1, expected_entries = 4)
// CHECK: expected 1 to 8 cells, found 9

// -----

// A field lies within its element.
irregular.accumulate @f (!nki.tensor<int32[1, 16], sbuf>, !nki.tensor<int32[1, 3], sbuf>) -> (!nki.tensor<uint16[2, 4], sbuf>) with (cell = [0, 6, 16, 1, 0, 16, 1], weight = [0, 6, 32, 1, 0, 0, 15], lists = [[0, 1, 2, 2]], cells = 8, expected_lists = 1, expected_entries = 4)
// CHECK: expected (tensor, elements, bits, step, offset, shift, mask), found (0, 6, 16, 1, 0, 16, 1)

// -----

// A list has its bounds in the tile.
irregular.accumulate @f (!nki.tensor<int32[1, 16], sbuf>, !nki.tensor<int32[1, 3], sbuf>) -> (!nki.tensor<uint16[2, 4], sbuf>) with (cell = [0, 6, 32, 1, 0, 4, 255], weight = [0, 6, 32, 1, 0, 0, 15], lists = [[0, 1, 3, 2]], cells = 8, expected_lists = 1, expected_entries = 4)
// CHECK: expected lists of three places below 3 and a positive unit
