// What each process does with each GPU. libcuda writes it; NVML reads it, from any process.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/machine.h"

// The recent share of time in which something was going on: a moving average.
struct gauge {
    int users;
    double share;  // as it was at `changed_ns`
    int64_t changed_ns;
};

struct activity {
    pid_t pid;  // 0 until the process has a context on this GPU
    _Atomic uint64_t memory_bytes;
    struct gauge kernels, traffic;
};

// The caller keeps two threads from changing one gauge at once.
void gauge_add(struct gauge *gauge, int users);
double gauge_read(const struct gauge *gauge);

// This process's MAX_GPUS records, shared if the machine has a folder. NULL if that is unusable.
struct activity *activity_publish(void);

// Calls `visit` with the record of each living process that has a context on the GPU.
void activity_each(int gpu, void (*visit)(const struct activity *, void *), void *argument);
