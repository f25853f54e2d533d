// RUN: gpsimd-opt %examples/ngram_hash.py -p find-regions,lift-regions,merge-regions,simplify-regions,raise-table-products,raise-remainders | cut -c -400 | filecheck %s

// A kernel file is traced with its promises, and its hash ends as products and one remainder.

// CHECK:      nki.kernel @kernel(%tokens: !nki.tensor<int32[60, 1], hbm>
// CHECK:      nki.frozen %primes = [16000057, 16000079,
// CHECK:      irregular.map @{{.*}} -> (int32[48])
// CHECK-NOT:  f32
// CHECK:      arith.muli {{.*}} : i64
// CHECK-NOT:  {{f32|remui}}
// CHECK:      %modulus{{.*}} = irregular.constant [16000057, 16000079,
// CHECK-NOT:  f32
// CHECK:      arith.remui {{.*}} : i64
// CHECK-NOT:  {{f32|remui}}
