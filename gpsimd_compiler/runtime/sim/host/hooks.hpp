// With -fsanitize=thread, GCC and clang call a function before each load and store that another
// thread could see. We supply those functions ourselves; ThreadSanitizer's library is not used.
#pragma once

#include "../machine.hpp"

namespace gpsimd::sim {

// Whether operators were compiled with the hooks.
bool hooked();

// What the hooks call. They do nothing outside a core.
void on_access(Access access, const void *address, size_t size);
void on_function_entry();

}  // namespace gpsimd::sim
