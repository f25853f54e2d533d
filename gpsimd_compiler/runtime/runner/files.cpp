#include "files.hpp"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "error.hpp"

namespace gpsimd::runner {

std::string read_file(const std::string &path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) fail("cannot read %s: %s", path.c_str(), strerror(errno));
  std::string contents;
  char block[1 << 16];
  ssize_t count;
  while ((count = read(file, block, sizeof block)) > 0) contents.append(block, count);
  const int reason = errno;
  close(file);
  if (count < 0) fail("cannot read %s: %s", path.c_str(), strerror(reason));
  return contents;
}

Array read_npy(const std::string &path) {
  std::string contents = read_file(path);
  if (contents.size() < 12 || contents.compare(0, 6, "\x93NUMPY") != 0)
    fail("%s is not a .npy file\n  fix: write it with numpy.save", path.c_str());
  const size_t length_bytes = contents[6] == 1 ? 2 : 4;
  size_t length = 0;
  memcpy(&length, &contents[8], length_bytes);
  const size_t start = 8 + length_bytes + length;
  if (start > contents.size()) fail("%s ends within its header", path.c_str());

  std::string header = contents.substr(0, start);
  for (const char *unsupported : {"'fortran_order': True", "'>", "'|O"})
    if (header.find(unsupported) != std::string::npos)
      fail("%s does not hold little-endian numbers in C order\n"
           "  fix: convert it with astype and numpy.ascontiguousarray",
           path.c_str());
  contents.erase(0, start);
  return {std::move(header), std::move(contents)};
}

std::string uint8_header(size_t size) {
  std::string text =
      "{'descr': '|u1', 'fortran_order': False, 'shape': (" + std::to_string(size) + ",), }";
  text.resize(117, ' ');  // the data then start at byte 128
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + text + '\n';
}

void make_folders(const std::string &path) {
  for (size_t end = 1; end <= path.size(); ++end)
    if (end == path.size() || path[end] == '/') mkdir(path.substr(0, end).c_str(), 0777);
  if (access((path + "/").c_str(), W_OK) != 0)
    fail("cannot write in the folder %s: %s", path.c_str(), strerror(errno));
}

void write_npy(const std::string &path, const Array &array) {
  const std::string staging = path + "." + std::to_string(getpid());
  const int file = open(staging.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  const auto write_all = [file](const std::string &bytes) {
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count = write(file, bytes.data() + done, bytes.size() - done);
      if (count <= 0) return false;
      done += count;
    }
    return true;
  };
  const bool written = file >= 0 && write_all(array.header) && write_all(array.bytes);
  if (file >= 0 && close(file) == 0 && written && rename(staging.c_str(), path.c_str()) == 0)
    return;
  const int reason = errno;
  unlink(staging.c_str());
  fail("cannot write %s: %s", path.c_str(), strerror(reason));
}

}  // namespace gpsimd::runner
