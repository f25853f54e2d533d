// The file in which Python hands a call to a simulator, and gets the tiles back.
//
//   uint16 inputs, outputs, and 1 if the scratch tile is cleared
//   gp_tile for each input, each output and the scratch tile
//   for each of those tiles, for each of its partitions, the bytes of its Extent
//   if HBM is mapped, to the end of the file, for each tensor: uint32 core address and size, then
//   its bytes from the next multiple of 64 KB, so that they can be mapped and need not be read
#pragma once

#include <stdio.h>

#include "hbm.hpp"
#include "sbuf.hpp"

namespace gpsimd::sim {

class CallFile {
 public:
  explicit CallFile(const char *path);
  ~CallFile() { fclose(file_); }

  Sbuf &sbuf() { return sbuf_; }
  const Hbm &hbm() const { return hbm_; }

  // Overwrites the tiles' bytes in the file with those now in SBUF.
  void save();

 private:
  FILE *file_;
  Sbuf sbuf_;
  Hbm hbm_;
  long rows_position_;
};

}  // namespace gpsimd::sim
