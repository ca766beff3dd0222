// How our cuBLAS and NCCL reach into our libcuda. NVIDIA's libraries use cuGetExportTable too,
// which is why their stacks show no named frame in libcuda.
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Device code that is loaded into a context as one piece.
struct module {
    _Atomic uint64_t loaded;  // a bit for each device
};

// Runs on a stream's thread. Gets its own copy of the launch's arguments.
typedef void kernel_code(const void *arguments);

struct launch {
    CUcontext context;
    CUstream stream;
    struct module *module;
    kernel_code *code;
    const void *arguments;
    size_t arguments_bytes;
};

struct driver_table {
    // For the host.
    CUresult (*load)(CUcontext context, struct module *module);
    CUresult (*launch)(const struct launch *launch);
    CUresult (*change_mappings)(CUcontext context);  // what an allocation or a free does

    // For kernels. `span` gives NULL, and faults the context, if the memory is not the GPU's.
    void *(*span)(CUdeviceptr address, size_t bytes);
    // A GPU that spins costs the host nothing, so a kernel says that it does and sleeps. The GPU
    // stays busy meanwhile, with no memory traffic.
    void (*spins)(bool spinning);
};

#define DRIVER_TABLE_ID ((const CUuuid){"hangdog sim 1"})

static inline const struct driver_table *driver(void) {
    const void *table = NULL;
    cuGetExportTable(&table, &DRIVER_TABLE_ID);
    return table;
}
