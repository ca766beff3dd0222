// Group calls, and the barriers that NCCL_LAUNCH_MODE=GROUP puts around a launch.
#include "nccl/comm.h"

#define MAX_CALLS 256

// A call outside a group is a group of one.
static _Thread_local struct group {
    int depth, init_count, call_count;
    ncclComm_t inits[MAX_CALLS];
    struct allreduce calls[MAX_CALLS];
} group;

static bool is_first_of_its_comm(int index) {
    for (int i = 0; i < index; i++)
        if (group.calls[i].comm == group.calls[index].comm) return false;
    return true;
}

static void meet_local_ranks(void) {
    if (!setting_is("NCCL_LAUNCH_MODE", "GROUP")) return;
    for (int i = 0; i < group.call_count; i++)
        if (is_first_of_its_comm(i)) enter_barrier(group.calls[i].comm);
    for (int i = 0; i < group.call_count; i++) leave_barrier(group.calls[i].comm);
}

static ncclResult_t run_group(void) {
    for (int i = 0; i < group.init_count; i++) TRY(await_all_joined(group.inits[i]));
    meet_local_ranks();
    // One after another: under CUDA_LAUNCH_BLOCKING the first waits for those that follow it.
    for (int i = 0; i < group.call_count; i++) TRY(launch_allreduce(&group.calls[i]));
    meet_local_ranks();
    return ncclSuccess;
}

static ncclResult_t run_unless_open(void) {
    if (group.depth) return ncclSuccess;
    ncclResult_t status = run_group();
    group.init_count = group.call_count = 0;
    return status;
}

ncclResult_t submit_init(ncclComm_t comm) {
    if (group.init_count == MAX_CALLS) return ncclInvalidUsage;
    group.inits[group.init_count++] = comm;
    return run_unless_open();
}

ncclResult_t submit_allreduce(const struct allreduce *call) {
    if (group.call_count == MAX_CALLS) return ncclInvalidUsage;
    group.calls[group.call_count++] = *call;
    return run_unless_open();
}

API ncclResult_t ncclGroupStart(void) {
    group.depth++;
    return ncclSuccess;
}

API ncclResult_t ncclGroupEnd(void) {
    if (!group.depth) return ncclInvalidUsage;
    group.depth--;
    return run_unless_open();
}
