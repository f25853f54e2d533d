// RUN: REJECTED

irregular.sort @f (!nki.tensor<int32[1, 16], sbuf>) -> (!nki.tensor<uint16[1, 16], sbuf>) with (results = [claims], count = 16)
// CHECK: expected one input, of float32 keys

// -----

irregular.sort @f (!nki.tensor<float32[1, 16392], sbuf>) -> (!nki.tensor<uint16[1, 16], sbuf>) with (results = [claims], count = 16)
// CHECK: expected 8 to 16384 keys in a row, found 16392

// -----

irregular.sort @f (!nki.tensor<float32[1, 16], sbuf>) -> (!nki.tensor<uint16[1, 12], sbuf>) with (results = [claims], count = 12)
// CHECK: expected a multiple of 8 up to 16 as 'count', found 12

// -----

irregular.sort @f (!nki.tensor<float32[1, 16], sbuf>) -> (!nki.tensor<float32[1, 16], sbuf>) with (results = [remaining], count = 8, struck = 16)
// CHECK: expected 0 to 8 as 'struck', found 16

// -----

irregular.sort @f (!nki.tensor<float32[1, 16], sbuf>) -> (!nki.tensor<uint16[1, 16], sbuf>) with (results = [order], count = 16)
// CHECK: expected distinct results out of values, places, claims

// -----

irregular.sort @f (!nki.tensor<float32[1, 16], sbuf>) -> (!nki.tensor<uint16[1, 16], sbuf>, !nki.tensor<uint16[1, 16], sbuf>) with (results = [claims, ranking], count = 16)
// CHECK: expected both or neither of counts and ranking

// -----

irregular.sort @f (!nki.tensor<float32[1, 16], sbuf>) -> (!nki.tensor<uint32[1, 16], sbuf>) with (results = [claims], count = 16)
// CHECK: expected the outputs (!nki.tensor<uint16[1, 16], sbuf>)
