// Libraries of kernels, and when each is loaded into a context.
#include <string.h>

#include "cuda/kernels.h"

struct CUlib_st {
    char *ptx;
    struct module module;
};

API CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode) {
    TRY(check_initialised());
    if (!mode) return CUDA_ERROR_INVALID_VALUE;
    *mode = settings.eager ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

static CUresult load_everywhere(struct module *module) {
    for (int device = 0; device < settings.devices; device++)
        if (primary_contexts[device]) TRY(load_module(primary_contexts[device], module));
    module->loaded = UINT64_MAX;  // a later context loads it while being created
    return CUDA_SUCCESS;
}

API CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options,
                               void **values, unsigned count) {
    TRY(check_initialised());
    if (!library || !code || (jit_count && !(jit_options && jit_values)) ||
        (count && !(options && values)))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(check_ptx(code));
    *library = handle_create(LIBRARY, sizeof **library);
    (*library)->ptx = duplicate(code, strlen(code) + 1);
    return settings.eager ? load_everywhere(&(*library)->module) : CUDA_SUCCESS;
}

API CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    TRY(check_initialised());
    if (!kernel || !name) return CUDA_ERROR_INVALID_VALUE;
    if (!handle_is(library, LIBRARY)) return CUDA_ERROR_INVALID_HANDLE;
    char parameter_bytes[MAX_PARAMETERS + 1];
    if (!find_ptx_entry(library->ptx, name, parameter_bytes)) return CUDA_ERROR_NOT_FOUND;
    const struct mirror *mirror = find_mirror(name);
    if (!mirror || strcmp(mirror->parameter_bytes, parameter_bytes) != 0) {
        complain("no CPU version of %s with these parameters in native/sim/cuda/kernels.c", name);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    *kernel = handle_create(KERNEL, sizeof **kernel);
    **kernel = (struct CUkern_st){.mirror = mirror, .module = &library->module};
    return CUDA_SUCCESS;
}

API CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    CUcontext context;
    TRY(current_context(&context));
    if (!function) return CUDA_ERROR_INVALID_VALUE;
    if (!handle_is(kernel, KERNEL)) return CUDA_ERROR_INVALID_HANDLE;
    TRY(load_module(context, kernel->module));
    CUkernel bound = handle_create(FUNCTION, sizeof *bound);
    *bound = (struct CUkern_st){kernel->mirror, kernel->module, context};
    *function = (CUfunction)bound;
    return CUDA_SUCCESS;
}
