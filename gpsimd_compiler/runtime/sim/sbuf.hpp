// SBUF as one call sees it: its tiles and their bytes.
#pragma once

#include "machine.hpp"
#include "stop.hpp"

namespace gpsimd::sim {

// Zeroed pages that stay shared across a fork, and cost nothing until they are touched.
void *map_shared(size_t size);

// The bytes that a tile covers, from its lowest element to its highest, gaps included.
struct Extent {
  uint32_t first_partition;
  uint32_t partitions;
  uint32_t first_byte;
  uint32_t row_bytes;
};

// Addresses count from the start of SBUF. The memory stays shared across a fork.
class Sbuf {
 public:
  // `tiles` lists the inputs, the outputs and then the scratch tile.
  Sbuf(uint16_t inputs, uint16_t outputs, const gp_tile *tiles, bool is_scratch_cleared = true);
  ~Sbuf();
  Sbuf(const Sbuf &) = delete;
  Sbuf &operator=(const Sbuf &) = delete;

  const gp_site &site() const { return site_; }
  const gp_tile *tiles() const { return tiles_; }
  uint32_t tile_count() const { return site_.n_in + site_.n_out + 1u; }
  uint8_t *bytes() const { return bytes_; }

  // Where partition `p` of a tile is kept.
  uint8_t *row(uint32_t tile, uint32_t p) const {
    const Extent &extent = extents_[tile];
    return bytes_ + (extent.first_partition + p) * GP_PARTITION_STRIDE + extent.first_byte;
  }

  // Calls `visit(bytes, size)` on every partition of every tile, in order.
  template <typename Visit>
  void for_each_row(Visit visit) const {
    for (uint32_t tile = 0; tile < tile_count(); ++tile) {
      const Extent &extent = extents_[tile];
      for (uint32_t p = 0; p < extent.partitions; ++p) visit(row(tile, p), extent.row_bytes);
    }
  }

  // Whether one tile holds all of these bytes.
  bool holds(uint32_t address, uint32_t size) const;

  bool scratch_holds(uint32_t address) const { return tile_holds(tile_count() - 1, address, 1); }

  // Stops if the scratch tile, which this core is about to use, has not been cleared.
  void check_scratch_cleared(uint32_t core) const;

  // The first of these bytes that no tile holds, else the last of them.
  uint32_t first_outside(uint32_t address, uint32_t size) const;

  // The first address in [first, end) that a tile holds, or `end`. For ranges in one partition.
  uint32_t next_in_tile(uint32_t first, uint32_t end) const;

  // Names an address by the nearest tile, for messages.
  Text describe(uint32_t address) const;

 private:
  static constexpr uint32_t kMaxTiles = 2 * GP_MAX_ARGS + 1;

  bool tile_holds(uint32_t tile, uint32_t address, uint32_t size) const;
  Text tile_name(uint32_t tile) const;

  gp_site site_;
  bool is_scratch_cleared_;
  gp_tile tiles_[kMaxTiles];
  Extent extents_[kMaxTiles];
  uint8_t *bytes_;
};

}  // namespace gpsimd::sim
