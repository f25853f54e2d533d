// RUN: gpsimd-opt %s --split-input-file -p raise-table-products | UNCHANGED

// The last low word is off by one.
irregular.table @t : !nki.tensor<uint32[4, 2], hbm> = [0, 0, 2705032704, 1, 1115098112, 3, 3820130817, 4]
irregular.map @one_off tiles [8] (%x: int32[1]) -> (int32[2]) {
  %i = irregular.checked_index %x below 4
  %row = irregular.lookup @t[%i] : i32
  irregular.yield %row : i32
}

// -----

// Squares are not linear in the row.
irregular.table @t : !nki.tensor<uint32[4, 1], hbm> = [0, 100, 400, 900]
irregular.map @squares tiles [8] (%x: int32[1]) -> (int32[1]) {
  %i = irregular.checked_index %x below 4
  %row = irregular.lookup @t[%i] : i32
  irregular.yield %row : i32
}

// -----

// Floats are not words of a product.
irregular.table @t : !nki.tensor<float32[4, 1], hbm> = [0.0, 1.0, 2.0, 3.0]
irregular.map @floats tiles [8] (%x: int32[1]) -> (float32[1]) {
  %i = irregular.checked_index %x below 4
  %row = irregular.lookup @t[%i] : f32
  irregular.yield %row : f32
}
