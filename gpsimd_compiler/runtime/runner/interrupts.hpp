// Requests to stop are held back until no operator runs, since one that loses its mapping hangs.
#pragma once

namespace gpsimd::runner {

// Call before libnrt starts its threads, which inherit the blocked signals.
void hold_interrupts();

// Throws if one has arrived.
void check_interrupts();

// If one has arrived, the process now dies of it.
void deliver_interrupts();

}  // namespace gpsimd::runner
