// Passes gp_printf's text on as it is printed, so that none is lost if the core then hangs.
#pragma once

#include <stdint.h>

namespace gpsimd::sim {

// Writes "{log CORE HEX}" lines on standard error, for Python to decode. 0 ends a call's text.
void show_character(uint32_t core, char character);

}  // namespace gpsimd::sim
