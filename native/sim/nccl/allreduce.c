// The allreduce kernel. Like NCCL's, it ends only when every peer has come, or at an abort.
#include "common/bf16.h"
#include "nccl/comm.h"

struct module nccl_kernels;

typedef bool condition(const struct allreduce *call, uint64_t step);

// False if the communicator was aborted first.
static bool spin_until(condition *holds, const struct allreduce *call, uint64_t step) {
    struct exchange *exchange = call->comm->clique->exchange;
    driver()->spins(true);
    for (uint32_t seen; seen = exchange->changes, !call->comm->aborted && !holds(call, step);)
        futex_sleep(&exchange->changes, seen, 0);
    driver()->spins(false);
    return !call->comm->aborted;
}

static bool has_turn(const struct allreduce *call, uint64_t turn) {
    return call->comm->completed == turn;
}

// A peer that offers another size or type never counts as having come, so a mismatch hangs.
static bool all_have_offered(const struct allreduce *call, uint64_t step) {
    const struct clique *clique = call->comm->clique;
    for (int rank = 0; rank < clique->ranks; rank++) {
        const struct seat *seat = &clique->exchange->seats[rank];
        const struct offer *offer = &seat->offers[step % 2];
        if (seat->steps <= step || offer->count != call->count || offer->type != call->type)
            return false;
    }
    return true;
}

// Every rank adds in the same order, so all get the same bits.
static void sum_offers(const struct allreduce *call, uint64_t step, void *out, size_t count) {
    const struct clique *clique = call->comm->clique;
    bool is_bf16 = call->type == ncclBfloat16;
    for (size_t i = 0; i < count; i++) {
        float sum = 0;
        for (int rank = 0; rank < clique->ranks; rank++) {
            const void *data = clique->exchange->seats[rank].offers[step % 2].data;
            sum += is_bf16 ? widen(((const bf16 *)data)[i]) : ((const float *)data)[i];
        }
        if (is_bf16)
            ((bf16 *)out)[i] = narrow(sum);
        else
            ((float *)out)[i] = sum;
    }
}

static void exchange_chunks(const struct allreduce *call) {
    struct exchange *exchange = call->comm->clique->exchange;
    struct seat *seat = &exchange->seats[call->comm->rank];
    size_t width = call->type == ncclBfloat16 ? sizeof(bf16) : sizeof(float);
    size_t total = call->count * width;
    const char *send = driver()->span(call->send, total);
    char *receive = driver()->span(call->receive, total);
    if (!send || !receive) return;

    for (size_t done = 0; done < total; done += CHUNK_BYTES) {
        size_t bytes = total - done < CHUNK_BYTES ? total - done : CHUNK_BYTES;
        uint64_t step = seat->steps;
        struct offer *offer = &seat->offers[step % 2];
        offer->count = call->count;
        offer->type = call->type;
        memcpy(offer->data, send + done, bytes);
        seat->steps++;
        if (all_have_offered(call, step)) announce_change(exchange);
        if (!spin_until(all_have_offered, call, step)) return;
        sum_offers(call, step, receive + done, bytes / width);
    }
}

static void run_allreduce(const void *arguments) {
    const struct allreduce *call = arguments;
    ncclComm_t comm = call->comm;
    if (!spin_until(has_turn, call, call->turn)) return;
    exchange_chunks(call);
    if (++comm->completed != comm->issued) announce_change(comm->clique->exchange);
}

ncclResult_t launch_allreduce(const struct allreduce *call) {
    ncclComm_t comm = call->comm;
    struct allreduce ordered = *call;
    ordered.turn = comm->issued++;
    struct launch launch = {comm->context, call->stream, &nccl_kernels,
                            run_allreduce, &ordered,     sizeof ordered};
    if (driver()->launch(&launch) == CUDA_SUCCESS) return ncclSuccess;
    comm->issued--;
    return ncclUnhandledCudaError;
}

API ncclResult_t ncclAllReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    if (!handle_is(comm, COMMUNICATOR)) return ncclInvalidArgument;
    if (op != ncclSum || (type != ncclBfloat16 && type != ncclFloat32)) {
        complain("only sums of bf16 and float are modelled in NCCL");
        return ncclInvalidArgument;
    }
    if (!count) return ncclSuccess;
    return submit_allreduce(&(struct allreduce){.comm = comm,
                                                .stream = stream,
                                                .send = (uintptr_t)send,
                                                .receive = (uintptr_t)receive,
                                                .count = count,
                                                .type = type});
}
