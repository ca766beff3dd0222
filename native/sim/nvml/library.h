// What the files of the stand-in libnvidia-ml share.
#pragma once

#include <nvml.h>

#include "common/base.h"
#include "common/machine.h"

#define NOT_MIG 0xffffffffu

nvmlReturn_t check_initialised(void);
nvmlDevice_t device_of(int gpu);

// The start of every call about a device, and so where the faults that a test sets take effect.
nvmlReturn_t reach_device(nvmlDevice_t device, const void *out, int *gpu);
