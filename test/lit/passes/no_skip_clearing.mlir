// RUN: gpsimd-opt %s --split-input-file -p skip-clearing | filecheck %s

// The user has not allowed it.
gpsimd.operator @alone ins() outs(%out: !nki.tensor<int32[8, 1], sbuf>) {
  %core = gpsimd.core
}
nki.kernel @not_allowed() {
  %a = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  gpsimd.call @alone ins() outs(%a)
  nki.return None
}
// CHECK: gpsimd.call @alone ins() outs(%a){{$}}

// -----

// A scan, a barrier inside a loop, and C++ that we cannot read.
gpsimd.operator @scans ins() outs(%out: !nki.tensor<int32[8, 1], sbuf>) {
  %core = gpsimd.core
  %before, %total = gpsimd.scan %core
}
gpsimd.operator @meets ins() outs(%out: !nki.tensor<int32[8, 1], sbuf>) {
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  scf.for %i = %one to %three step %one : i32 {
    gpsimd.barrier
  }
}
nki.kernel @cooperating() {
  nki.assume "uncleared-scratch"
  %a = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  gpsimd.call @scans ins() outs(%a)
  gpsimd.call @meets ins() outs(%a)
  gpsimd.call @by_hand ins() outs(%a)
  nki.return None
}
// CHECK: gpsimd.call @scans ins() outs(%a){{$}}
// CHECK: gpsimd.call @meets ins() outs(%a){{$}}
// CHECK: gpsimd.call @by_hand ins() outs(%a){{$}}
