// Whole files, and the part of NumPy's format that a comparison of bytes needs.
#pragma once

#include <string>

namespace gpsimd::runner {

struct Array {
  std::string header;  // everything before the data in a .npy file
  std::string bytes;
};

std::string read_file(const std::string &path);
Array read_npy(const std::string &path);
std::string uint8_header(size_t size);
void make_folders(const std::string &path);

// The file is either complete or as it was before.
void write_npy(const std::string &path, const Array &array);

}  // namespace gpsimd::runner
