#include "dispatch.hpp"

#include <gpsimd/records.h>

#include "../src/port.hpp"
#include "idma.hpp"
#include "instructions.hpp"

// The loader calls this once, with the firmware's context.
extern "C" void *_start(void *) { return nullptr; }

void gp_dispatch(const gp_site *site, gp_op_fn op, uint32_t *exec_counter, uint32_t entry_pc) {
  using namespace gpsimd;
  const uint32_t core = device::read_prid() & 0xFF;
  gp_call call;
  begin_call(call, site, gp_tiles, core, ++*exec_counter);
  reset_copies();

  const uint32_t start = device::read_ccount();
  op(&call);
  call.status |= device::give_back_channel();
  port::fence();
  const uint32_t cycles = device::read_ccount() - start;

  gp_receipt.prid = core;
  gp_receipt.calls += 1;
  if (site->site < 32) gp_receipt.site_mask |= 1u << site->site;
  gp_receipt.last_site = site->site;
  gp_receipt.last_cycles = cycles;
  gp_receipt.total_cycles += cycles;
  gp_receipt.entry_pc = entry_pc;
  gp_receipt.sp = reinterpret_cast<uintptr_t>(&call);  // within this frame
  gp_receipt.return_address = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  gp_receipt.status |= call.status;
  gp_receipt.magic1 = GP_RECEIPT_MAGIC1;
  port::fence();
  gp_receipt.magic0 = GP_RECEIPT_MAGIC0;
  port::fence();
}
