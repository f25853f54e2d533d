// The file in which Python hands a call to a simulator, and gets the tiles back.
//
//   uint16 inputs, outputs
//   gp_tile for each input, each output and the scratch tile
//   for each of those tiles, for each of its partitions, the bytes of its Extent
#pragma once

#include <stdio.h>

#include "sbuf.hpp"

namespace gpsimd::sim {

class CallFile {
 public:
  explicit CallFile(const char *path);
  ~CallFile() { fclose(file_); }

  Sbuf &sbuf() { return sbuf_; }

  // Overwrites the tiles' bytes in the file with those now in SBUF.
  void save();

 private:
  FILE *file_;
  Sbuf sbuf_;
  long rows_position_;
};

}  // namespace gpsimd::sim
