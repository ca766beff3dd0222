// Two kernels in one module, to measure whether a loaded module's second kernel still blocks.
extern "C" __global__ void pair_first(int *out) { *out = 1; }

extern "C" __global__ void pair_second(int *out) { *out = 2; }
