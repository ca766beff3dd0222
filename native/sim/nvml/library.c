// Start-up, device handles, what never changes about a GPU, and the faults that a test can set.
#include "nvml/library.h"

#include <stdio.h>
#include <unistd.h>

#define DRIVER_VERSION "535.0-simulated"
#define LONGEST_HANG_NS (600 * SECOND)

static _Atomic int users;
static char devices[MAX_GPUS];  // only their addresses are used, as handles

API nvmlReturn_t nvmlInit_v2(void) {
    TRY((nvmlReturn_t)setting("HANGDOG_SIM_NVML_INIT", NVML_SUCCESS));
    users++;
    return NVML_SUCCESS;
}

API nvmlReturn_t nvmlInitWithFlags(unsigned flags) {
    (void)flags;
    return nvmlInit_v2();
}

nvmlReturn_t check_initialised(void) { return users ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED; }

API nvmlReturn_t nvmlShutdown(void) {
    TRY(check_initialised());
    users--;
    return NVML_SUCCESS;
}

// pynvml has its own text for the codes that it knows.
API const char *nvmlErrorString(nvmlReturn_t result) {
    return result == NVML_SUCCESS ? "Success" : "Unknown Error";
}

static nvmlReturn_t copy_text(char *out, unsigned size, const char *text) {
    if (!out) return NVML_ERROR_INVALID_ARGUMENT;
    bool fits = (unsigned)snprintf(out, size, "%s", text) < size;
    return fits ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

API nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size) {
    TRY(check_initialised());
    return copy_text(version, size, DRIVER_VERSION);
}

API nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version) {
    if (!version) return NVML_ERROR_INVALID_ARGUMENT;
    *version = CUDA_OF_DRIVER;
    return NVML_SUCCESS;
}

API nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    TRY(check_initialised());
    if (!count) return NVML_ERROR_INVALID_ARGUMENT;
    *count = gpu_count();
    return NVML_SUCCESS;
}

nvmlDevice_t device_of(int gpu) { return (nvmlDevice_t)&devices[gpu]; }

nvmlReturn_t reach_device(nvmlDevice_t device, const void *out, int *gpu) {
    TRY(check_initialised());
    uintptr_t index = (uintptr_t)device - (uintptr_t)devices;
    if (!out || index >= (uintptr_t)gpu_count()) return NVML_ERROR_INVALID_ARGUMENT;
    *gpu = (int)index;

    char path[PATH_MAX];
    if (!state_path(path, "nvml.hang")) return NVML_SUCCESS;
    for (int64_t end = now_ns() + LONGEST_HANG_NS; access(path, F_OK) == 0 && now_ns() < end;)
        nap(20 * MILLISECOND);
    state_path(path, "gpu%d.lost", *gpu);
    return access(path, F_OK) == 0 ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

API nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    int gpu;
    TRY(reach_device(index < MAX_GPUS ? device_of(index) : NULL, device, &gpu));
    *device = device_of(gpu);
    return NVML_SUCCESS;
}

API nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index) {
    return reach_device(device, index, (int *)index);
}

API nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) {
    int gpu;
    TRY(reach_device(device, name, &gpu));
    return copy_text(name, size, GPU_NAME);
}

API nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size) {
    int gpu;
    char text[UUID_TEXT_SIZE];
    TRY(reach_device(device, uuid, &gpu));
    gpu_uuid_text(gpu, text);
    return copy_text(uuid, size, text);
}

API nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    int gpu;
    TRY(reach_device(device, pci, &gpu));
    unsigned char bus = 0x10 + gpu;
    *pci = (nvmlPciInfo_t){.bus = bus};
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, "0000:%02X:00.0", bus);
    snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", bus);
    return NVML_SUCCESS;
}
