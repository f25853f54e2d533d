// Finds the operator's place from its frame pointers, which is quick enough to do for every copy.
#pragma once

#include "../stop.hpp"

// The bounds of this program's image, from the linker.
extern "C" char __executable_start[], _end[];

namespace gpsimd::sim {

// The calls that led to `frame`, as far as they lie below `stack_top`.
Trace trace_from(const void *frame, uintptr_t stack_top);

// Where a signal struck. `context` is its handler's third argument.
Trace trace_signal(const void *context, uintptr_t stack_bottom, uintptr_t stack_top);

}  // namespace gpsimd::sim
