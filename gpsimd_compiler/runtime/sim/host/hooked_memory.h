/* Forced into host builds of operators, so that the C library's accesses are checked too. */
#pragma once

#pragma redefine_extname memcpy __tsan_memcpy
#pragma redefine_extname memmove __tsan_memmove
#pragma redefine_extname memset __tsan_memset
#pragma redefine_extname memcmp __tsan_memcmp

#include <string.h>

/* GCC expands these after it has placed its hooks. Clang hooks them itself. */
#if !defined(__clang__)
#define __builtin_memcpy ::memcpy
#define __builtin_memmove ::memmove
#define __builtin_memset ::memset
#endif
