// libnrt, one loaded NEFF and its tensors, each released by a destructor.
#pragma once

#include <nrt/nrt.h>

#include <string>
#include <vector>

namespace gpsimd::runner {

void check(NRT_STATUS status, const char *call);

struct Runtime {
  Runtime();
  ~Runtime() { nrt_close(); }
  Runtime(const Runtime &) = delete;
};

struct Tensor {
  std::string name;
  bool is_input;
  size_t size;
  nrt_tensor_t *handle;
  bool is_in_place = false;  // an output that has the handle of an input

  void write(const void *bytes) const;
  std::string read() const;
  uint64_t chip_address() const;
};

class Model {
 public:
  Model(const std::string &neff, unsigned vnc);
  ~Model() { release(); }
  Model(const Model &) = delete;

  void allocate_tensors();
  const std::vector<Tensor> &tensors() const { return tensors_; }

  // Writes a profile unless the path is empty.
  NRT_STATUS execute(const std::string &profile);

  // A failure here is how an operator that left the iDMA in disorder shows.
  void unload() { check(release(), "nrt_unload"); }

 private:
  const Tensor *input_written_as(const Tensor &output) const;
  NRT_STATUS release() noexcept;

  unsigned vnc_;
  nrt_model_t *model_ = nullptr;
  nrt_tensor_set_t *inputs_ = nullptr, *outputs_ = nullptr;
  std::vector<Tensor> tensors_;
};

}  // namespace gpsimd::runner
