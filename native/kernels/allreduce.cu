// An allreduce for ranks that share one GPU, which NCCL refuses. Like NCCL's it spins for its
// peers; unlike NCCL's it gives up, so that a killed process never leaves the GPU spinning.
#include "common.cuh"

// Why a rank's kernel ended. A rank keeps the highest that it has seen.
enum { PEERS = 1, ABORT = 2, LIMIT = 3 };

__device__ inline unsigned long long now_ns() {
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

__device__ inline unsigned await_peers(volatile unsigned *abort, volatile unsigned *arrived,
                                       int ranks, unsigned sequence, unsigned long long limit_ns) {
    unsigned long long start = now_ns();
    for (int peer = 0; !*abort;) {
        while (peer < ranks && arrived[peer] >= sequence) peer++;
        if (peer == ranks) return PEERS;
        if (now_ns() - start > limit_ns) return LIMIT;
    }
    return ABORT;
}

// Sums `data` over the ranks, in place. Launch one block for each rank, on that rank's stream.
//   staging   2 * ranks * count values of device memory, shared by the ranks
//   flags     1 + 2 * ranks words of mapped pinned memory, zero at first: the abort flag, then
//             each rank's last sequence number, then why each rank's kernel ended
//   sequence  1 for a rank's first call, 2 for its second, and so on
extern "C" __global__ void allreduce(bf16 *data, volatile bf16 *staging, volatile unsigned *flags,
                                     int count, int rank, int ranks, unsigned sequence,
                                     unsigned long long limit_ns) {
    volatile unsigned *abort = flags, *arrived = flags + 1, *ended = flags + 1 + ranks;
    // Two halves take turns: nobody reaches call n + 2 while a peer still reads call n.
    volatile bf16 *half = staging + (size_t)(sequence % 2) * ranks * count;
    __shared__ unsigned why;

    FOR_EACH(i, count) half[(size_t)rank * count + i] = data[i];
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) {
        arrived[rank] = sequence;
        why = await_peers(abort, arrived, ranks, sequence, limit_ns);
        if (why > ended[rank]) ended[rank] = why;
        if (why == LIMIT) *abort = 1;  // else each queued call would spin for its own limit
        __threadfence_system();
    }
    __syncthreads();
    if (why != PEERS) return;
    FOR_EACH(i, count) {
        float sum = 0;
        for (int peer = 0; peer < ranks; peer++) sum += widen(half[(size_t)peer * count + i]);
        data[i] = narrow(sum);
    }
}
