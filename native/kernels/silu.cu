#include "common.cuh"

extern "C" __global__ void silu(bf16 *x, int count) {
    FOR_EACH(i, count) x[i] = narrow(widen(x[i]) / (1.0f + expf(-widen(x[i]))));
}
