#include "common.cuh"

// x[row][column] += bias[column]
extern "C" __global__ void add_bias(bf16 *x, const bf16 *bias, int rows, int columns) {
    FOR_EACH(i, rows * columns) x[i] = narrow(widen(x[i]) + widen(bias[i % columns]));
}
