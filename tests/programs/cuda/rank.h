// One rank of a small tensor-parallel model, for C and C++. KERNELS is the folder of the PTX.
#pragma once

#include <cublas_v2.h>
#include <cuda.h>
#include <nccl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LIMIT_SECONDS 120
#define MAX_RANKS 16
#define SIDE 16
#define COUNT (SIDE * SIDE)
#define MILLISECOND 1000000LL

#define CHECK(call)                                         \
    do {                                                    \
        int status = (int)(call);                           \
        if (status) {                                       \
            fprintf(stderr, "%s gave %d\n", #call, status); \
            _exit(1);                                       \
        }                                                   \
    } while (0)

struct rank {
    int index, ranks;
    CUcontext context;
    CUstream stream;
    cublasHandle_t blas;
    ncclComm_t comm;
    CUfunction bias, activation;  // not loaded until their first launch
    CUdeviceptr ones, hidden, scratch;
};

static inline CUfunction find_kernel(const char *name) {
    char path[4096], ptx[65536] = {0};
    snprintf(path, sizeof path, "%s/%s.ptx", KERNELS, name);
    FILE *file = fopen(path, "r");
    CHECK(!file || !fread(ptx, 1, sizeof ptx - 1, file) || fclose(file));
    CUlibrary library;
    CUkernel kernel;
    CHECK(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, name));
    return (CUfunction)kernel;
}

// Everything but the communicator.
static inline void open_rank(struct rank *rank, int index, int ranks) {
    uint16_t ones[COUNT];
    for (int i = 0; i < COUNT; i++) ones[i] = 0x3f80;
    rank->index = index;
    rank->ranks = ranks;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&rank->context, index));
    CHECK(cuCtxSetCurrent(rank->context));
    CHECK(cuStreamCreate(&rank->stream, CU_STREAM_NON_BLOCKING));
    CHECK(cublasCreate(&rank->blas));
    CHECK(cublasSetStream(rank->blas, rank->stream));
    CHECK(cuMemAlloc(&rank->ones, sizeof ones));
    CHECK(cuMemAlloc(&rank->hidden, sizeof ones));
    CHECK(cuMemAlloc(&rank->scratch, sizeof ones));
    CHECK(cuMemcpyHtoDAsync(rank->ones, ones, sizeof ones, rank->stream));
    rank->bias = find_kernel("add_bias");
    rank->activation = find_kernel("silu");
}

// hidden = ones * ones, which is SIDE everywhere.
static inline void project(struct rank *rank) {
    float one = 1, zero = 0;
    void *ones = (void *)rank->ones;
    CHECK(cublasGemmStridedBatchedEx(rank->blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one,
                                     ones, CUDA_R_16BF, SIDE, 0, ones, CUDA_R_16BF, SIDE, 0, &zero,
                                     (void *)rank->hidden, CUDA_R_16BF, SIDE, 0, 1,
                                     CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

static inline void reduce(struct rank *rank, size_t count) {
    void *hidden = (void *)rank->hidden;
    CHECK(ncclAllReduce(hidden, hidden, count, ncclBfloat16, ncclSum, rank->comm, rank->stream));
}

// Waits for the stream, and ends the process unless `hidden` holds this number.
static inline void expect(struct rank *rank, float expected) {
    uint16_t last;
    CHECK(cuStreamSynchronize(rank->stream));
    CHECK(cuMemcpyDtoHAsync(&last, rank->hidden + 2 * (COUNT - 1), sizeof last, rank->stream));
    CHECK(cuStreamSynchronize(rank->stream));
    uint32_t bits = (uint32_t)last << 16;
    CHECK(memcmp(&bits, &expected, sizeof bits));
}

static inline long long read_clock(clockid_t clock) {
    struct timespec time;
    CHECK(clock_gettime(clock, &time));
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

// Only polling in the driver takes this much CPU, so it shows a wait however busy the cores are.
#define POLLING_CPU (10 * MILLISECOND)

static inline void await_polling(clockid_t cpu_clock) {
    for (long long start = read_clock(cpu_clock); read_clock(cpu_clock) - start < POLLING_CPU;)
        usleep(1000);
}

static inline void announce_ready(void) {
    usleep(120000);  // utilisation is an average: let it forget the start-up
    puts("ready");
    fflush(stdout);
}
