// A loaded pass runs where it is named, and its faults point to its own file.

// DEFINE: %{opt} = sh -c 'gpsimd-opt "$@" 2>&1; echo "exit $?"' -- %s

// RUN: %{opt} --load-pass %examples/tutorial/raise_halving.py -p raise-halving,cse | filecheck %s
// CHECK:     arith.shrsi
// CHECK-NOT: f32
// CHECK:     exit 0

// RUN: sed 's/op.value.owner/op.valve.owner/' %examples/tutorial/raise_halving.py > %t.py
// RUN: %{opt} --load-pass %t.py -p raise-halving | filecheck %s --check-prefix FAULT
// FAULT: {{^}}error: {{.*}}.py:22: AttributeError while running the pass raise-halving
// FAULT: exit 2

irregular.map @f tiles [128] (%x: int32[1] in [0, 99]) -> (int32[1]) {
  %half = arith.constant 0.5 : f32
  %float = arith.sitofp %x : i32 to f32
  %product = arith.mulf %float, %half : f32
  %rounded = irregular.round %product
  irregular.yield %rounded : i32
}
