// Catches loads and stores that miss the call's tiles in code without hooks. Pages without a tile
// fault; the rest of a page with one, its margin, is poisoned and inspected afterwards.
#pragma once

#include "../sbuf.hpp"

namespace gpsimd::sim {

// Whether this program was linked with AddressSanitizer.
bool sanitized();

void poison_margins(const Sbuf &sbuf);

// Affects only the calling process. Under AddressSanitizer, margins become inaccessible too.
void forbid_other_pages(const Sbuf &sbuf);

// Stops if a margin has been written.
void check_margins(const Sbuf &sbuf);

}  // namespace gpsimd::sim
