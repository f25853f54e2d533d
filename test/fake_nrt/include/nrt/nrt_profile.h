#pragma once

#include "nrt.h"

extern "C" NRT_STATUS nrt_profile_start(nrt_model_t *, const char *path);
extern "C" NRT_STATUS nrt_profile_stop(const char *path);
