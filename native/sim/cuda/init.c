// Start-up, and what the driver says of its devices.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/driver.h"

struct settings settings;
static _Atomic bool initialised;
static CUresult init_status;

// The GPU that one item of CUDA_VISIBLE_DEVICES names, by number or by a prefix of its UUID.
static int gpu_named(const char *item) {
    for (int gpu = 0; gpu < gpu_count(); gpu++) {
        char number[12], uuid[UUID_TEXT_SIZE];
        snprintf(number, sizeof number, "%d", gpu);
        gpu_uuid_text(gpu, uuid);
        if (strcmp(item, number) == 0) return gpu;
        if (strlen(item) > strlen("GPU-") && strncmp(item, uuid, strlen(item)) == 0) return gpu;
    }
    return -1;
}

static void find_devices(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!visible) {
        for (int gpu = 0; gpu < gpu_count(); gpu++) settings.gpu_of[settings.devices++] = gpu;
        return;
    }
    char *list = duplicate(visible, strlen(visible) + 1), *rest = list;
    // As in the real driver, the list ends at the first item that names no GPU.
    for (int gpu;
         rest && settings.devices < MAX_GPUS && (gpu = gpu_named(strsep(&rest, ","))) >= 0;)
        settings.gpu_of[settings.devices++] = gpu;
    free(list);
}

static void refuse_in_child(void) {
    initialised = false;
    init_status = CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult start(void) {
    TRY((CUresult)setting("HANGDOG_SIM_CUDA_INIT", CUDA_SUCCESS));
    find_devices();
    if (!settings.devices) return CUDA_ERROR_NO_DEVICE;
    if (!(settings.activity = activity_publish())) {
        complain("cannot write to HANGDOG_SIM_STATE: %m");
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    settings.fixed = setting("HANGDOG_SIM_FIXED", 0);
    settings.eager = setting_is("CUDA_MODULE_LOADING", "EAGER");
    settings.launch_blocking = setting("CUDA_LAUNCH_BLOCKING", 0);
    create_driver_lock();
    pthread_atfork(NULL, NULL, refuse_in_child);
    initialised = true;
    return CUDA_SUCCESS;
}

static void start_once(void) { init_status = start(); }

API CUresult cuInit(unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    pthread_once(&once, start_once);
    return init_status;
}

CUresult check_initialised(void) { return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED; }

CUresult check_device(CUdevice device) {
    TRY(check_initialised());
    return device >= 0 && device < settings.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static CUresult answer(int *out, int value) {
    if (!out) return CUDA_ERROR_INVALID_VALUE;
    *out = value;
    return CUDA_SUCCESS;
}

API CUresult cuDriverGetVersion(int *version) { return answer(version, CUDA_OF_DRIVER); }

API CUresult cuDeviceGetCount(int *count) {
    TRY(check_initialised());
    return answer(count, settings.devices);
}

API CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    TRY(check_device(ordinal));
    return answer(device, ordinal);
}

API CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    TRY(check_device(device));
    switch (attribute) {
        case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return answer(value, 1024);
        case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY: return answer(value, 1);
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return answer(value, 9);
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return answer(value, 0);
        default:
            complain("device attribute %d is not modelled", (int)attribute);
            return CUDA_ERROR_NOT_SUPPORTED;
    }
}

API CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    TRY(check_device(device));
    if (!name || size <= 0) return CUDA_ERROR_INVALID_VALUE;
    // Bindings hand back the whole buffer, so leave nothing after the name.
    memset(name, 0, size);
    snprintf(name, size, GPU_NAME);
    return CUDA_SUCCESS;
}

API CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    TRY(check_device(device));
    if (!uuid) return CUDA_ERROR_INVALID_VALUE;
    gpu_uuid(settings.gpu_of[device], (unsigned char *)uuid->bytes);
    return CUDA_SUCCESS;
}

API CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    TRY(check_device(device));
    if (!bytes) return CUDA_ERROR_INVALID_VALUE;
    *bytes = GPU_MEMORY;
    return CUDA_SUCCESS;
}
