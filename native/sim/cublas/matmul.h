// What libcublas asks of libcublasLt.
#pragma once

#include <cuda.h>
#include <stdbool.h>

// Column-major bf16. `rows` and `columns` are as stored, before any transposition.
struct matrix {
    CUdeviceptr address;
    int rows, columns, leading;
    long long stride;
    bool transposed;
};

// c = alpha * a * b + beta * c, for each batch.
struct matmul {
    struct matrix a, b, c;
    float alpha, beta;
    int batches;
};

// The real library exports this name, undocumented, and it shows in the stacks of bf16 GEMMs.
CUresult cublasLtTSTMatmul(CUcontext context, CUstream stream, const struct matmul *matmul);
