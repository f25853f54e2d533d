// The registers are known for one driver, one libnrt and one chip. Anything else is refused.
#pragma once

namespace gpsimd::runner {

void require_known_software();

// Needs nrt_init.
void require_known_chip();

}  // namespace gpsimd::runner
