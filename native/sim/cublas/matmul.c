// The stand-in libcublasLt: chooses a GEMM's kernel, loads it at first use, and computes it.
#include "cublas/matmul.h"

#include <stdlib.h>

#include "common/base.h"
#include "common/bf16.h"
#include "common/driver_table.h"

#define SIZE_CLASSES 3

// A kernel for each layout and tile size. The driver learns of one only when it is first chosen,
// so CUDA_MODULE_LOADING=EAGER cannot load it earlier.
static struct module kernels[2][2][2][SIZE_CLASSES][SIZE_CLASSES];

static int size_class(int length) { return (length > 32) + (length > 128); }

static bf16 *values_of(const struct matrix *matrix, int batch) {
    size_t count = (size_t)(matrix->columns - 1) * matrix->leading + matrix->rows;
    return driver()->span(matrix->address + batch * matrix->stride * sizeof(bf16),
                          count * sizeof(bf16));
}

// Widens an operand into `dense`, column-major after its transposition.
static bool unpack(const struct matrix *matrix, int batch, float *dense) {
    size_t rows = matrix->rows, columns = matrix->columns;
    if (!rows || !columns) return true;
    const bf16 *values = values_of(matrix, batch);
    if (!values) return false;
    for (size_t c = 0; c < columns; c++, values += matrix->leading)
        for (size_t r = 0; r < rows; r++)
            dense[matrix->transposed ? r * columns + c : c * rows + r] = widen(values[r]);
    return true;
}

// Sums in float and rounds once, as CUBLAS_COMPUTE_32F does.
static void multiply(const struct matmul *matmul, size_t k, const float *a, const float *b,
                     float *restrict sums, bf16 *c) {
    size_t m = matmul->c.rows, n = matmul->c.columns;
    for (size_t j = 0; j < n; j++, b += k, c += matmul->c.leading) {
        memset(sums, 0, m * sizeof *sums);
        for (size_t l = 0; l < k; l++)
            for (size_t i = 0; i < m; i++) sums[i] += a[l * m + i] * b[l];
        // With a beta of 0, c need not hold numbers.
        for (size_t i = 0; i < m; i++)
            c[i] =
                narrow(matmul->alpha * sums[i] + (matmul->beta ? matmul->beta * widen(c[i]) : 0));
    }
}

static void run_matmul(const void *arguments) {
    const struct matmul *matmul = arguments;
    size_t m = matmul->c.rows, n = matmul->c.columns;
    size_t k = matmul->a.transposed ? matmul->a.rows : matmul->a.columns;
    float *a = allocate((m * k + k * n + m) * sizeof *a), *b = a + m * k, *sums = b + k * n;
    for (int batch = 0; batch < matmul->batches; batch++) {
        bf16 *c = values_of(&matmul->c, batch);
        if (!c || !unpack(&matmul->a, batch, a) || !unpack(&matmul->b, batch, b)) break;
        multiply(matmul, k, a, b, sums, c);
    }
    free(a);
}

API CUresult cublasLtTSTMatmul(CUcontext context, CUstream stream, const struct matmul *matmul) {
    struct module *kernel =
        &kernels[matmul->a.transposed][matmul->b.transposed][matmul->batches > 1]
                [size_class(matmul->c.rows)][size_class(matmul->c.columns)];
    return driver()->launch(
        &(struct launch){context, stream, kernel, run_matmul, matmul, sizeof *matmul});
}
