// Kernels: the CPU's version of each, the PTX that declares them, and their handles.
#pragma once

#include "cuda/driver.h"

#define MAX_PARAMETERS 16

// kernels.c. `code` gets an array of uint64_t, one for each parameter.
struct mirror {
    const char *name;
    const char *parameter_bytes;  // a digit for each parameter
    kernel_code *code;
};

const struct mirror *find_mirror(const char *name);

// ptx.c
CUresult check_ptx(const char *text);
bool find_ptx_entry(const char *text, const char *name, char parameter_bytes[MAX_PARAMETERS + 1]);

// library.c. A CUkernel has no context; a CUfunction is the same, bound to one.
struct CUkern_st {
    const struct mirror *mirror;
    struct module *module;
    CUcontext context;
};
