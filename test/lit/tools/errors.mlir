// Bad input gives one message, no traceback, and exit status 2.

// DEFINE: %{opt} = sh -c 'gpsimd-opt "$@" 2>&1; echo "exit $?"' --

// RUN: %{opt} %s | filecheck %s --check-prefix INVALID
// INVALID:      {{^}}error: k.py:7: nki.memset: expected a whole number for a tile of int32, found 0.5
// INVALID-NEXT: exit 2

// RUN: %{opt} %t.missing.mlir | filecheck %s --check-prefix MISSING
// MISSING:      {{^}}error: {{.*}}No such file or directory
// MISSING-NEXT: exit 2

// RUN: %{opt} %s -p no-such-pass | filecheck %s --check-prefix PASS
// PASS:      {{^}}error: {{.*}}no-such-pass
// PASS-NEXT:   fix: see --help for the passes and their options
// PASS-NEXT: exit 2

// RUN: %{opt} %s -p 'select-regions{offload=maybe}' | filecheck %s --check-prefix OPTION
// OPTION:      {{^}}error: {{.*}}maybe
// OPTION-NEXT:   fix:
// OPTION-NEXT: exit 2

// RUN: echo 'nki.kernel 3' | %{opt} | filecheck %s --check-prefix SYNTAX
// SYNTAX:     {{^}}error: {{.*}}:1:12
// SYNTAX-NOT: Traceback
// SYNTAX:     exit 2

// RUN: cp %s %t.txt && %{opt} %t.txt | filecheck %s --check-prefix SUFFIX
// SUFFIX:      {{^}}error: Unrecognized file extension 'txt'
// SUFFIX-NEXT:   fix: name the file .mlir or .py
// SUFFIX-NEXT: exit 2

// RUN: %{opt} %s --debug | filecheck %s --check-prefix DEBUG
// DEBUG: Traceback

nki.kernel @k() {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.memset(dst = %a, value = 0.5) loc("k.py":7:0)
  nki.return None
}
