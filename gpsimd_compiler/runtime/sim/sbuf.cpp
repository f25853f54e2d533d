#include "sbuf.hpp"

#include <sys/mman.h>

namespace gpsimd::sim {
namespace {

Extent extent_of(const gp_tile &tile) {
  int64_t lowest = 0, highest = 0;
  for (uint32_t dim = 0; dim < 3; ++dim) {
    const int64_t reach = int64_t{tile.step[dim]} * (tile.num[dim] - 1);
    (reach < 0 ? lowest : highest) += reach;
  }
  const int64_t first = tile.offset + lowest * tile.elem_bytes;
  const int64_t size = (highest - lowest + 1) * tile.elem_bytes;
  if (first < 0 || first + size > GP_PARTITION_STRIDE ||
      uint64_t{tile.part0} + tile.nparts > GP_PARTITIONS) {
    stop("a tile of the call lies outside SBUF");
  }
  return {tile.part0, tile.nparts, static_cast<uint32_t>(first), static_cast<uint32_t>(size)};
}

uint32_t distance(uint32_t point, uint32_t first, uint32_t count) {
  if (point < first) return first - point;
  return point < first + count ? 0 : point - (first + count) + 1;
}

}  // namespace

void *map_shared(size_t size) {
  void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) stop("the simulator cannot map %zu bytes of memory", size);
  return memory;
}

Sbuf::Sbuf(uint16_t inputs, uint16_t outputs, const gp_tile *tiles, bool is_scratch_cleared)
    : site_{0, inputs, outputs, 0},
      is_scratch_cleared_(is_scratch_cleared),
      bytes_(static_cast<uint8_t *>(map_shared(kSbufBytes))) {
  if (inputs > GP_MAX_ARGS || outputs > GP_MAX_ARGS) stop("the call has too many tiles");
  for (uint32_t tile = 0; tile < tile_count(); ++tile) {
    tiles_[tile] = tiles[tile];
    extents_[tile] = extent_of(tiles[tile]);
  }
}

Sbuf::~Sbuf() { munmap(bytes_, kSbufBytes); }

bool Sbuf::tile_holds(uint32_t tile, uint32_t address, uint32_t size) const {
  const Extent &extent = extents_[tile];
  const uint32_t p = address / GP_PARTITION_STRIDE - extent.first_partition;
  const uint32_t byte = address % GP_PARTITION_STRIDE - extent.first_byte;
  return p < extent.partitions && byte < extent.row_bytes && size <= extent.row_bytes - byte;
}

bool Sbuf::holds(uint32_t address, uint32_t size) const {
  for (uint32_t tile = 0; tile < tile_count(); ++tile) {
    if (tile_holds(tile, address, size)) return true;
  }
  return false;
}

void Sbuf::check_scratch_cleared(uint32_t core) const {
  if (is_scratch_cleared_) return;
  stop("core %u uses the scratch tile, as barriers, scans, the lock and shared words do, but the "
       "plan says that it needs no clearing\n"
       "fix: remove \"needs_scratch\": false from plan.json, or compile without "
       "--unproven uncleared-scratch",
       core);
}

uint32_t Sbuf::first_outside(uint32_t address, uint32_t size) const {
  for (; size > 1 && holds(address, 1); --size) ++address;
  return address;
}

uint32_t Sbuf::next_in_tile(uint32_t first, uint32_t end) const {
  if (holds(first, 1)) return first;
  const uint32_t partition_start = first / GP_PARTITION_STRIDE * GP_PARTITION_STRIDE;
  for (uint32_t tile = 0; tile < tile_count(); ++tile) {
    const uint32_t start = partition_start + extents_[tile].first_byte;
    if (first < start && start < end && tile_holds(tile, start, 1)) end = start;
  }
  return end;
}

Text Sbuf::tile_name(uint32_t tile) const {
  if (tile < site_.n_in) return Text("input %u", tile);
  if (tile + 1 < tile_count()) return Text("output %u", tile - site_.n_in);
  return Text("the scratch tile");
}

Text Sbuf::describe(uint32_t address) const {
  const uint32_t partition = address / GP_PARTITION_STRIDE, byte = address % GP_PARTITION_STRIDE;
  uint32_t nearest = 0, least = UINT32_MAX;
  for (uint32_t tile = 0; tile < tile_count(); ++tile) {
    const Extent &extent = extents_[tile];
    const uint32_t away = distance(byte, extent.first_byte, extent.row_bytes) * GP_PARTITIONS +
                          distance(partition, extent.first_partition, extent.partitions);
    if (away < least) {
      least = away;
      nearest = tile;
    }
  }
  const Extent &extent = extents_[nearest];
  return Text("partition %d, byte %d of %s (%u partitions of %u bytes)",
              static_cast<int32_t>(partition - extent.first_partition),
              static_cast<int32_t>(byte - extent.first_byte), tile_name(nearest).chars,
              extent.partitions, extent.row_bytes);
}

}  // namespace gpsimd::sim
