// The translation entries that this process has written. They are cleared however it ends, short
// of SIGKILL: by the destructor, by exit(), and on a crash. Only one object may exist at a time.
#pragma once

#include <vector>

#include "device.hpp"
#include "windows.hpp"

namespace gpsimd::runner {

class Mappings {
 public:
  explicit Mappings(const Device &device);
  ~Mappings();
  Mappings(const Mappings &) = delete;

  // Refuses a window whose entry, or whose addresses, something else has. Writes nothing.
  void require_free(unsigned tpb, const Window &window) const;
  void map(unsigned tpb, const Window &window);

  // Tries every entry. If one stays valid, says so and returns false. Safe in a signal handler.
  bool unmap_all() noexcept;

 private:
  struct Written {
    unsigned tpb;
    Window window;
    bool confirmed;  // it has read back as written
  };

  bool unmap(const Written &written) const noexcept;

  const Device &device_;
  std::vector<Written> written_;
};

}  // namespace gpsimd::runner
