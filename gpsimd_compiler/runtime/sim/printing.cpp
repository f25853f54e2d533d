#include "printing.hpp"

#include <gpsimd/gpsimd.h>
#include <stdio.h>

namespace gpsimd::sim {

void show_character(uint32_t core, char character) {
  // An endless loop that prints must not fill the memory of whoever reads this.
  constexpr uint32_t kMostBytes = 256 << 10;
  static uint32_t shown[GP_NUM_CORES], length;
  static char line[256];
  const auto end_line = [] {
    if (length == 0) return;
    snprintf(line + length, sizeof line - length, "}\n");
    fputs(line, stderr);
    length = 0;
  };
  const auto append = [&](char byte) {
    if (length == 0) length = snprintf(line, sizeof line, "{log %u ", core);
    length += snprintf(line + length, 3, "%02x", static_cast<uint8_t>(byte));
    if (length > sizeof line - 8) end_line();
  };

  if (character == 0) return end_line();
  if (shown[core] == kMostBytes) return;
  append(character);
  if (++shown[core] < kMostBytes) return;
  for (const char *note = "\n(further text is left out)\n"; *note != 0; ++note) append(*note);
}

}  // namespace gpsimd::sim
