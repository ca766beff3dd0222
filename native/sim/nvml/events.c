// Xid events. Each is a line "<gpu> <xid>" in the machine's `xid` file.
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/handles.h"
#include "nvml/library.h"

struct nvmlEventSet_st {
    uint64_t gpus;  // a bit for each that is registered
    long position;  // how much of the file is past
};

API nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set) {
    TRY(check_initialised());
    if (!set) return NVML_ERROR_INVALID_ARGUMENT;
    *set = handle_create(EVENT_SET, sizeof **set);
    return NVML_SUCCESS;
}

API nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) {
    TRY(check_initialised());
    return handle_close(set, EVENT_SET) ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

API nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                          nvmlEventSet_t set) {
    int gpu;
    TRY(reach_device(device, set, &gpu));
    if (!handle_is(set, EVENT_SET)) return NVML_ERROR_INVALID_ARGUMENT;
    // NVML tells only of what happens after registration.
    char path[PATH_MAX];
    struct stat file;
    if (!set->gpus && state_path(path, "xid") && stat(path, &file) == 0)
        set->position = file.st_size;
    if (types & nvmlEventTypeXidCriticalError) set->gpus |= UINT64_C(1) << gpu;
    return NVML_SUCCESS;
}

static bool read_next(nvmlEventSet_t set, nvmlEventData_t *event) {
    char path[PATH_MAX], line[64];
    FILE *file = state_path(path, "xid") ? fopen(path, "re") : NULL;
    if (!file) return false;
    bool found = false;
    unsigned gpu, xid;
    fseek(file, set->position, SEEK_SET);
    while (!found && fgets(line, sizeof line, file) && strchr(line, '\n')) {
        set->position = ftell(file);
        found = sscanf(line, "%u %u", &gpu, &xid) == 2 && gpu < MAX_GPUS && set->gpus >> gpu & 1;
    }
    fclose(file);
    if (found)
        *event =
            (nvmlEventData_t){device_of(gpu), nvmlEventTypeXidCriticalError, xid, NOT_MIG, NOT_MIG};
    return found;
}

API nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event,
                                     unsigned timeout_ms) {
    TRY(check_initialised());
    if (!event || !handle_is(set, EVENT_SET)) return NVML_ERROR_INVALID_ARGUMENT;
    int64_t end = now_ns() + timeout_ms * MILLISECOND;
    while (!read_next(set, event)) {
        if (now_ns() >= end) return NVML_ERROR_TIMEOUT;
        nap(5 * MILLISECOND);
    }
    return NVML_SUCCESS;
}
