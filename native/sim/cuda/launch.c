// Launches: ours, cuBLAS's and NCCL's all take this path.
#include <string.h>

#include "cuda/kernels.h"

#define MAX_SHARED_BYTES (48 * 1024)

__attribute__((noinline)) CUresult launch_kernel(const struct launch *launch) {
    CUstream stream = launch->stream;
    TRY((CUresult)launch->context->fault);
    TRY(resolve_stream(launch->context, &stream));
    TRY(load_module(launch->context, launch->module));
    lock_shared();
    uint32_t ticket = enqueue(stream, launch->code, launch->arguments, launch->arguments_bytes);
    unlock_shared();
    return settings.launch_blocking ? await_ticket(stream, ticket) : CUDA_SUCCESS;
}

static bool within(unsigned value, unsigned most) { return value >= 1 && value <= most; }

static CUresult copy_parameters(const char *sizes, void **parameters, uint64_t *values) {
    for (int i = 0; sizes[i]; i++) {
        if (!parameters || !parameters[i]) return CUDA_ERROR_INVALID_VALUE;
        memcpy(&values[i], parameters[i], sizes[i] - '0');
    }
    return CUDA_SUCCESS;
}

API CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z,
                            unsigned shared_bytes, CUstream stream, void **parameters,
                            void **extra) {
    CUcontext context;
    TRY(current_context(&context));
    CUkernel kernel = (CUkernel)function;
    if (!handle_is(kernel, KERNEL) && !(handle_is(kernel, FUNCTION) && kernel->context == context))
        return CUDA_ERROR_INVALID_HANDLE;

    bool grid_fits = within(grid_x, INT32_MAX) && within(grid_y, 65535) && within(grid_z, 65535);
    bool block_fits = within(block_x, 1024) && within(block_y, 1024) && within(block_z, 64) &&
                      within(block_x * block_y * block_z, 1024);
    if (!grid_fits || !block_fits || shared_bytes > MAX_SHARED_BYTES || extra)
        return CUDA_ERROR_INVALID_VALUE;

    uint64_t values[MAX_PARAMETERS] = {0};
    TRY(copy_parameters(kernel->mirror->parameter_bytes, parameters, values));
    return launch_kernel(&(struct launch){context, stream, kernel->module, kernel->mirror->code,
                                          values, sizeof values});
}
