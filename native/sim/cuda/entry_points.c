// How bindings and other libraries find our functions.
#include <stdlib.h>
#include <string.h>

#include "cuda/driver.h"

// `since` is the first CUDA version with the signature that we have, as in cudaTypedefs.h.
#define ENTRY(name, since) {#name, since, (void *)name}

static const struct entry {
    const char *name;
    int since;
    void *function;
} entries[] = {
    ENTRY(cuCtxGetCurrent, 4000),
    ENTRY(cuCtxGetDevice, 2000),
    ENTRY(cuCtxSetCurrent, 4000),
    ENTRY(cuCtxSynchronize, 2000),
    ENTRY(cuDeviceGet, 2000),
    ENTRY(cuDeviceGetAttribute, 2000),
    ENTRY(cuDeviceGetCount, 2000),
    ENTRY(cuDeviceGetName, 2000),
    ENTRY(cuDeviceGetUuid, 9020),
    ENTRY(cuDevicePrimaryCtxRetain, 7000),
    ENTRY(cuDeviceTotalMem, 3020),
    ENTRY(cuDriverGetVersion, 2020),
    ENTRY(cuGetErrorName, 6000),
    ENTRY(cuGetErrorString, 6000),
    ENTRY(cuGetExportTable, 3000),
    ENTRY(cuGetProcAddress, 12000),
    ENTRY(cuInit, 2000),
    ENTRY(cuKernelGetFunction, 12000),
    ENTRY(cuLaunchKernel, 4000),
    ENTRY(cuLibraryGetKernel, 12000),
    ENTRY(cuLibraryLoadData, 12000),
    ENTRY(cuMemAlloc, 3020),
    ENTRY(cuMemFree, 3020),
    ENTRY(cuMemFreeHost, 2000),
    ENTRY(cuMemGetInfo, 3020),
    ENTRY(cuMemHostAlloc, 2020),
    ENTRY(cuMemHostGetDevicePointer, 3020),
    ENTRY(cuMemcpyDtoH, 3020),
    ENTRY(cuMemcpyDtoHAsync, 3020),
    ENTRY(cuMemcpyHtoD, 3020),
    ENTRY(cuMemcpyHtoDAsync, 3020),
    ENTRY(cuModuleGetLoadingMode, 11070),
    ENTRY(cuStreamCreate, 2000),
    ENTRY(cuStreamDestroy, 4000),
    ENTRY(cuStreamQuery, 2000),
    ENTRY(cuStreamSynchronize, 2000),
};

// Bindings ask for every function that they know, so asking proves nothing. Calling does.
static void too_new(void) {
    complain("an entry point newer than CUDA 12.2 was called; driver 535 does not have it");
    abort();
}

static CUdriverProcAddressQueryResult look_up(const char *symbol, int version, void **function) {
    for (size_t i = 0; i < LENGTH(entries); i++) {
        if (strcmp(entries[i].name, symbol) != 0) continue;
        if (version < entries[i].since) return CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        *function = entries[i].function;
        return CU_GET_PROC_ADDRESS_SUCCESS;
    }
    return CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

API CUresult cuGetProcAddress(const char *symbol, void **function, int version, cuuint64_t flags,
                              CUdriverProcAddressQueryResult *status) {
    (void)flags;  // there are no per-thread default streams, so every request gets the legacy form
    if (!symbol || !function) return CUDA_ERROR_INVALID_VALUE;
    *function = NULL;
    if (version > CUDA_OF_DRIVER) {
        if (setting("HANGDOG_SIM_STRICT", 0)) *function = (void *)too_new;
        return CUDA_ERROR_INVALID_VALUE;
    }
    CUdriverProcAddressQueryResult found = look_up(symbol, version, function);
    if (status) *status = found;
    return CUDA_SUCCESS;
}

API CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    static const struct driver_table ours = {
        .load = load_module,
        .launch = launch_kernel,
        .change_mappings = change_mappings,
        .span = kernel_span,
        .spins = kernel_spins,
    };
    if (!table || !id || memcmp(id, &DRIVER_TABLE_ID, sizeof *id) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    *table = &ours;
    return CUDA_SUCCESS;
}
