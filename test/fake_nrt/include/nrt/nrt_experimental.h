#pragma once

#include "nrt.h"

extern "C" {

enum nrt_tensor_usage_t { NRT_TENSOR_USAGE_INPUT, NRT_TENSOR_USAGE_OUTPUT };

struct nrt_tensor_info_t {
  char name[256];
  nrt_tensor_usage_t usage;
  size_t size;
  int dtype;
  uint32_t *shape;
  uint32_t ndim;
};

struct nrt_tensor_info_array_t {
  uint64_t tensor_count;
  nrt_tensor_info_t tensor_array[];
};

NRT_STATUS nrt_get_model_tensor_info(nrt_model_t *, nrt_tensor_info_array_t **);
NRT_STATUS nrt_free_model_tensor_info(nrt_tensor_info_array_t *);
}
