// The receipts and logs that operators leave in each core's data RAM. nrt_close wipes them.
#pragma once

#include <gpsimd/records.h>

#include <optional>
#include <vector>

#include "device.hpp"

namespace gpsimd::runner {

struct Receipts {
  unsigned tpb;
  gp_receipt_record cores[cores_per_tpb];
};

// Zeroes the magic words that an earlier run left. `logs` says whether logs will be read.
void erase_stale_records(const Device &device, unsigned tpb, bool logs);

// For each TPB whose core 0 has a receipt, what all its cores hold at that address.
std::vector<Receipts> read_receipts(const Device &device, const std::vector<unsigned> &tpbs);

// Prints each fault. Without a count of sites, only a failure that a core reported is one.
bool receipts_are_good(const std::vector<Receipts> &found, std::optional<unsigned> sites,
                       unsigned iterations);

void print_receipts(const std::vector<Receipts> &found);
void print_logs(const Device &device, const std::vector<unsigned> &tpbs);

}  // namespace gpsimd::runner
