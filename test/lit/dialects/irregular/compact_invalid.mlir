// RUN: REJECTED

// Hits, rows and places are all needed.
irregular.compact @f (!nki.tensor<uint32[8, 4], sbuf>, !nki.tensor<uint32[8, 16], sbuf>) -> (!nki.tensor<uint32[128, 2], sbuf>) with (padding = 9)
// CHECK: expected (hits, rows, places) -> (pairs) or (pairs, batches)

// -----

// Rows are words.
irregular.compact @f (!nki.tensor<uint32[8, 4], sbuf>, !nki.tensor<float32[8, 16], sbuf>, !nki.tensor<uint32[8, 16], sbuf>) -> (!nki.tensor<uint32[128, 2], sbuf>) with (padding = 9)
// CHECK: expected 32-bit integers, found !nki.tensor<float32[8, 16], sbuf>

// -----

// Each lookup has one byte of hits.
irregular.compact @f (!nki.tensor<uint32[8, 16], sbuf>, !nki.tensor<uint32[8, 16], sbuf>, !nki.tensor<uint32[8, 16], sbuf>) -> (!nki.tensor<uint32[128, 2], sbuf>) with (padding = 9)
// CHECK: a byte of hits for each, found [8, 16], [8, 16] and [8, 16] words

// -----

// The last batch is whole.
irregular.compact @f (!nki.tensor<uint32[8, 4], sbuf>, !nki.tensor<uint32[8, 16], sbuf>, !nki.tensor<uint32[8, 16], sbuf>) -> (!nki.tensor<uint32[128, 2], sbuf>) with (padding = 9, batch = 2)
// CHECK: expected whole batches of 2 chunks

// -----

// The count is one word.
irregular.compact @f (!nki.tensor<uint32[8, 4], sbuf>, !nki.tensor<uint32[8, 16], sbuf>, !nki.tensor<uint32[8, 16], sbuf>) -> (!nki.tensor<uint32[128, 2], sbuf>, !nki.tensor<uint32[128, 2], sbuf>) with (padding = 9)
// CHECK: expected one word as batches

// -----

// Settings are unsigned words.
irregular.compact @f (!nki.tensor<uint32[8, 4], sbuf>, !nki.tensor<uint32[8, 16], sbuf>, !nki.tensor<uint32[8, 16], sbuf>) -> (!nki.tensor<uint32[128, 2], sbuf>) with (padding = -1)
// CHECK: expected padding, bound and expected_hits from 0 to 2**32 - 1
