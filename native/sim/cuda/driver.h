// What the files of the stand-in libcuda share.
#pragma once

#include <cuda.h>
#include <pthread.h>

#include "common/activity.h"
#include "common/base.h"
#include "common/driver_table.h"
#include "common/handles.h"

// init.c: read from the environment once, by cuInit.
extern struct settings {
    bool fixed, eager, launch_blocking;
    int devices;
    int gpu_of[MAX_GPUS];       // by device ordinal, after CUDA_VISIBLE_DEVICES
    struct activity *activity;  // by GPU
} settings;

CUresult check_initialised(void);
CUresult check_device(CUdevice device);

// context.c: one primary context for each device.
struct CUctx_st {
    CUdevice device;
    struct activity *activity;
    CUstream default_stream;
    _Atomic CUstream streams;  // a list that only grows
    _Atomic CUresult fault;    // sticky, as on a GPU
};

extern _Atomic CUcontext primary_contexts[MAX_GPUS];

// The calling thread's context, if it has one and that has not faulted.
CUresult current_context(CUcontext *context);
void fault_context(CUcontext context);

// lock.c: the process-wide lock.
void create_driver_lock(void);
void lock_shared(void);
void unlock_shared(void);
CUresult load_module(CUcontext context, struct module *module);
CUresult change_mappings(CUcontext context);

// queue.c: the device's side of a stream.
struct CUstream_st {
    CUcontext context;
    CUstream next;
    bool non_blocking, has_thread, closed;
    struct work *first, *last;  // `first` is the one that runs
    pthread_cond_t changed;
    _Atomic uint32_t submitted, finished;
};

// Returns a ticket for `await_ticket`. Work is numbered across all streams as well: its serial.
uint32_t enqueue(CUstream stream, kernel_code *code, const void *arguments, size_t bytes);
void close_queue(CUstream stream);
uint64_t latest_serial(void);
uint64_t oldest_unfinished_serial(void);
bool any_stream_computes(void);

// For the running kernel. `kernel_spins` is `spins` of the driver_table.
CUcontext kernel_context(void);
uint64_t kernel_serial(void);
void kernel_spins(bool spinning);

// stream.c: the host's side.
CUstream create_stream(CUcontext context, bool non_blocking);
CUresult resolve_stream(CUcontext context, CUstream *stream);
CUresult await_ticket(CUstream stream, uint32_t ticket);
CUresult drain_context(CUcontext context);

// memory.c: host memory behind a range of device addresses, or NULL.
void *host_span(CUdeviceptr address, size_t bytes);
void *kernel_span(CUdeviceptr address, size_t bytes);

// launch.c
CUresult launch_kernel(const struct launch *launch);
