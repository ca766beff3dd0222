// The life of a communicator.
#include "nccl/comm.h"

#define VERSION 21805

API ncclResult_t ncclGetVersion(int *version) {
    if (!version) return ncclInvalidArgument;
    *version = VERSION;
    return ncclSuccess;
}

API const char *ncclGetErrorString(ncclResult_t result) {
    switch (result) {
        case ncclSuccess: return "no error";
        case ncclUnhandledCudaError: return "unhandled cuda error";
        case ncclSystemError: return "unhandled system error";
        case ncclInvalidArgument: return "invalid argument";
        case ncclInvalidUsage: return "invalid usage";
        default: return "unknown result code";
    }
}

static ncclResult_t init_rank(ncclComm_t *out, int ranks, const ncclUniqueId *id, int rank,
                              CUdevice device) {
    if (!out || ranks > MAX_GPUS || rank < 0 || rank >= ranks) return ncclInvalidArgument;
    CUcontext context;
    // NCCL loads its kernels now, so a collective is never a first launch.
    if (cuDevicePrimaryCtxRetain(&context, device) || driver()->load(context, &nccl_kernels))
        return ncclUnhandledCudaError;
    ncclComm_t comm = *out = handle_create(COMMUNICATOR, sizeof *comm);
    *comm = (struct ncclComm){.rank = rank, .device = device, .context = context};
    ncclResult_t status = join_clique(comm, id, ranks);
    if (!status) return submit_init(comm);
    handle_close(comm, COMMUNICATOR);
    return status;
}

static ncclResult_t init_on_current_device(ncclComm_t *comm, int ranks, const ncclUniqueId *id,
                                           int rank) {
    CUdevice device;
    if (cuCtxGetDevice(&device)) return ncclUnhandledCudaError;
    return init_rank(comm, ranks, id, rank, device);
}

API ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank) {
    return init_on_current_device(comm, ranks, &id, rank);
}

API ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank,
                                        ncclConfig_t *config) {
    if (config && config->blocking == 0) {
        complain("non-blocking NCCL communicators are not modelled");
        return ncclInvalidUsage;
    }
    return init_on_current_device(comm, ranks, &id, rank);
}

API ncclResult_t ncclCommInitAll(ncclComm_t *comms, int ranks, const int *devices) {
    ncclUniqueId id;
    if (!comms || ranks < 1) return ncclInvalidArgument;
    if (cuInit(0)) return ncclUnhandledCudaError;
    TRY(ncclGetUniqueId(&id));
    // Every device is checked first: once one rank has joined, the group waits for all.
    for (int rank = 0, device; rank < ranks; rank++)
        if (cuDeviceGet(&device, devices ? devices[rank] : rank)) return ncclInvalidArgument;
    ncclGroupStart();
    for (int rank = 0; rank < ranks; rank++)
        init_rank(&comms[rank], ranks, &id, rank, devices ? devices[rank] : rank);
    return ncclGroupEnd();
}

// As in NCCL 2.18, the last rank of a process to go frees the memory of all. That needs the
// driver's lock, which is how an abort can itself hang.
static ncclResult_t close_comm(ncclComm_t comm, bool abort) {
    if (!comm) return ncclSuccess;
    if (!handle_close(comm, COMMUNICATOR)) return ncclInvalidArgument;
    struct clique *clique = comm->clique;
    may_block();
    if (abort) {
        comm->aborted = true;
        announce_change(clique->exchange);
    }
    if (++clique->closed == clique->size)
        for (uint32_t i = 0; i < clique->size; i++)
            driver()->change_mappings(clique->members[i]->context);
    return ncclSuccess;
}

API ncclResult_t ncclCommAbort(ncclComm_t comm) { return close_comm(comm, true); }

API ncclResult_t ncclCommDestroy(ncclComm_t comm) { return close_comm(comm, false); }

static ncclResult_t check_query(ncclComm_t comm, const void *out) {
    return out && handle_is(comm, COMMUNICATOR) ? ncclSuccess : ncclInvalidArgument;
}

API ncclResult_t ncclCommCount(const ncclComm_t comm, int *count) {
    TRY(check_query(comm, count));
    *count = comm->clique->ranks;
    return ncclSuccess;
}

API ncclResult_t ncclCommCuDevice(const ncclComm_t comm, int *device) {
    TRY(check_query(comm, device));
    *device = comm->device;
    return ncclSuccess;
}

API ncclResult_t ncclCommUserRank(const ncclComm_t comm, int *rank) {
    TRY(check_query(comm, rank));
    *rank = comm->rank;
    return ncclSuccess;
}

// Asynchronous errors come from the network. Within one machine, a dead peer is only silence.
API ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error) {
    TRY(check_query(comm, error));
    *error = ncclSuccess;
    return ncclSuccess;
}
