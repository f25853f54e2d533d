// The limits that both simulators enforce. A test keeps them equal to those of the target.
#pragma once

#include <gpsimd/gpsimd.h>

namespace gpsimd::sim {

constexpr uint32_t kSbufBytes = GP_PARTITIONS * GP_PARTITION_STRIDE;
constexpr uint32_t kHbmBytes = 0u - GP_HBM_START;
constexpr uint32_t kCodeBytes = 64 * 1024;
constexpr uint32_t kStackBytes = 64 * 1024;
constexpr uint32_t kCopyRowBytes = 16 * 1024;
constexpr uint32_t kScratchWords = 256;
constexpr uint32_t kRuntimeScratchWords = 64;

// Fills memory that nothing has written, so that reading it shows in the results.
constexpr uint8_t kPoison = 0xA5;

enum class Access { kRead, kWrite };

constexpr const char *verb(Access access) { return access == Access::kRead ? "reads" : "writes"; }

}  // namespace gpsimd::sim
