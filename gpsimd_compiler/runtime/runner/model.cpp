#include "model.hpp"

#include <nrt/nrt_experimental.h>
#include <nrt/nrt_profile.h>
#include <stdlib.h>

#include <utility>

#include "error.hpp"

namespace gpsimd::runner {

void check(NRT_STATUS status, const char *call) {
  if (status != NRT_SUCCESS)
    fail("%s failed with status %d (%s)", call, status, nrt_get_status_as_str(status));
}

Runtime::Runtime() {
  setenv("NEURON_RT_VISIBLE_CORES", "0", /*overwrite=*/0);
  setenv("NEURON_RT_LOG_LEVEL", "ERROR", 0);
  setenv("NEURON_RT_EXEC_TIMEOUT", "30", 0);
  check(nrt_init(NRT_FRAMEWORK_TYPE_NO_FW, "", ""), "nrt_init");
}

void Tensor::write(const void *bytes) const {
  check(nrt_tensor_write(handle, bytes, 0, size), "nrt_tensor_write");
}

std::string Tensor::read() const {
  std::string bytes(size, 0);
  check(nrt_tensor_read(handle, bytes.data(), 0, size), "nrt_tensor_read");
  return bytes;
}

uint64_t Tensor::chip_address() const {
  nrt_tensor_device_allocation_info_t info{};
  check(nrt_tensor_get_device_allocation_info(handle, &info),
        "nrt_tensor_get_device_allocation_info");
  return info.physical_address;
}

Model::Model(const std::string &neff, unsigned vnc) : vnc_(vnc) {
  // The count of cores is deprecated: -1 takes it from the NEFF.
  check(nrt_load(neff.data(), neff.size(), vnc, -1, &model_), "nrt_load");
}

void Model::allocate_tensors() {
  nrt_tensor_info_array_t *infos = nullptr;
  check(nrt_get_model_tensor_info(model_, &infos), "nrt_get_model_tensor_info");
  for (uint64_t i = 0; i < infos->tensor_count; ++i) {
    const nrt_tensor_info_t &info = infos->tensor_array[i];
    tensors_.push_back({info.name, info.usage == NRT_TENSOR_USAGE_INPUT, info.size, nullptr});
  }
  nrt_free_model_tensor_info(infos);

  check(nrt_allocate_tensor_set(&inputs_), "nrt_allocate_tensor_set");
  check(nrt_allocate_tensor_set(&outputs_), "nrt_allocate_tensor_set");
  for (Tensor &tensor : tensors_) {
    tensor.is_in_place = input_written_as(tensor) != nullptr;
    if (tensor.is_in_place) continue;
    const char *name = tensor.name.c_str();
    check(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_DEVICE, vnc_, tensor.size, name, &tensor.handle),
          "nrt_tensor_allocate");
  }
  for (Tensor &tensor : tensors_) {
    const char *name = tensor.name.c_str();
    if (tensor.is_in_place) tensor.handle = input_written_as(tensor)->handle;
    check(nrt_add_tensor_to_tensor_set(tensor.is_input ? inputs_ : outputs_, name, tensor.handle),
          "nrt_add_tensor_to_tensor_set");
  }
}

const Tensor *Model::input_written_as(const Tensor &output) const {
  for (const Tensor &input : tensors_)
    if (input.is_input && !output.is_input && input.size == output.size &&
        input.name == output.name + ".must_alias_input")
      return &input;
  return nullptr;
}

NRT_STATUS Model::execute(const std::string &profile) {
  if (profile.empty()) return nrt_execute(model_, inputs_, outputs_);
  check(nrt_profile_start(model_, profile.c_str()), "nrt_profile_start");
  const NRT_STATUS executed = nrt_execute(model_, inputs_, outputs_);
  const NRT_STATUS stopped = nrt_profile_stop(profile.c_str());
  if (executed == NRT_SUCCESS) check(stopped, "nrt_profile_stop");
  return executed;
}

NRT_STATUS Model::release() noexcept {
  if (model_ == nullptr) return NRT_SUCCESS;
  if (inputs_ != nullptr) nrt_destroy_tensor_set(&inputs_);
  if (outputs_ != nullptr) nrt_destroy_tensor_set(&outputs_);
  for (Tensor &tensor : tensors_)
    if (tensor.handle != nullptr && !tensor.is_in_place) nrt_tensor_free(&tensor.handle);
  return nrt_unload(std::exchange(model_, nullptr));
}

}  // namespace gpsimd::runner
