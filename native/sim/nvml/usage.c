// A GPU's load, memory and processes: the sum over the living processes of the machine.
#include <math.h>

#include "common/activity.h"
#include "nvml/library.h"

struct usage {
    double kernels, traffic;
    unsigned long long memory_bytes;
    unsigned process_count, room;
    nvmlProcessInfo_t *processes;
};

static void add_process(const struct activity *activity, void *argument) {
    struct usage *usage = argument;
    usage->kernels += gauge_read(&activity->kernels);
    usage->traffic += gauge_read(&activity->traffic);
    usage->memory_bytes += activity->memory_bytes;
    if (usage->process_count < usage->room)
        usage->processes[usage->process_count] =
            (nvmlProcessInfo_t){activity->pid, activity->memory_bytes, NOT_MIG, NOT_MIG};
    usage->process_count++;
}

static nvmlReturn_t measure(nvmlDevice_t device, const void *out, struct usage *usage) {
    int gpu;
    TRY(reach_device(device, out, &gpu));
    activity_each(gpu, add_process, usage);
    return NVML_SUCCESS;
}

static unsigned percent(double share) { return (unsigned)lround(100 * fmin(share, 1)); }

API nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
    struct usage usage = {0};
    TRY(measure(device, rates, &usage));
    *rates = (nvmlUtilization_t){percent(usage.kernels), percent(usage.traffic)};
    return NVML_SUCCESS;
}

API nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    struct usage usage = {0};
    TRY(measure(device, memory, &usage));
    size_t used = usage.memory_bytes < GPU_MEMORY ? usage.memory_bytes : GPU_MEMORY;
    *memory = (nvmlMemory_t){.total = GPU_MEMORY, .free = GPU_MEMORY - used, .used = used};
    return NVML_SUCCESS;
}

API nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                         nvmlProcessInfo_t *processes) {
    struct usage usage = {.processes = processes, .room = count && processes ? *count : 0};
    TRY(measure(device, count, &usage));
    *count = usage.process_count;
    return usage.process_count > usage.room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}
