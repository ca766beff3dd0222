// Primary contexts, and which one a thread has current.
#include <stdio.h>
#include <unistd.h>

#include "cuda/driver.h"

#define XID_PAGE_FAULT 31

_Atomic CUcontext primary_contexts[MAX_GPUS];
static _Thread_local CUcontext current;

static CUcontext create_context(CUdevice device) {
    CUcontext context = handle_create(CONTEXT, sizeof *context);
    context->device = device;
    context->activity = &settings.activity[settings.gpu_of[device]];
    context->activity->pid = getpid();
    context->default_stream = create_stream(context, false);
    return context;
}

API CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    static pthread_mutex_t creation = PTHREAD_MUTEX_INITIALIZER;
    TRY(check_device(device));
    if (!context) return CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&creation);
    bool is_new = !primary_contexts[device];
    if (is_new) primary_contexts[device] = create_context(device);
    pthread_mutex_unlock(&creation);
    *context = primary_contexts[device];
    return is_new ? change_mappings(*context) : CUDA_SUCCESS;
}

API CUresult cuCtxSetCurrent(CUcontext context) {
    TRY(check_initialised());
    if (context && !handle_is(context, CONTEXT)) return CUDA_ERROR_INVALID_CONTEXT;
    current = context;
    return CUDA_SUCCESS;
}

API CUresult cuCtxGetCurrent(CUcontext *context) {
    TRY(check_initialised());
    if (!context) return CUDA_ERROR_INVALID_VALUE;
    *context = current;
    return CUDA_SUCCESS;
}

CUresult current_context(CUcontext *context) {
    TRY(cuCtxGetCurrent(context));
    return *context ? (*context)->fault : CUDA_ERROR_INVALID_CONTEXT;
}

API CUresult cuCtxGetDevice(CUdevice *device) {
    CUcontext context;
    TRY(current_context(&context));
    return cuDeviceGet(device, context->device);
}

API CUresult cuCtxSynchronize(void) {
    CUcontext context;
    TRY(current_context(&context));
    return drain_context(context);
}

void fault_context(CUcontext context) {
    if (context->fault) return;
    char path[PATH_MAX];
    FILE *log = state_path(path, "xid") ? fopen(path, "ae") : NULL;
    if (log) {
        fprintf(log, "%d %d\n", settings.gpu_of[context->device], XID_PAGE_FAULT);
        fclose(log);
    }
    context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
}
