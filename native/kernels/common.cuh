// NVRTC has no headers of its own, so bf16 is spelled out: the upper half of a float.
#pragma once

typedef unsigned short bf16;

__device__ inline float widen(bf16 value) { return __uint_as_float((unsigned)value << 16); }

// Rounds to nearest, ties to even.
__device__ inline bf16 narrow(float value) {
    unsigned bits = __float_as_uint(value);
    return (bf16)((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

// Covers 0..count with any grid.
#define FOR_EACH(i, count) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)
