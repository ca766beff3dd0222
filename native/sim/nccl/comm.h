// What the files of the stand-in libnccl share.
#pragma once

#include <nccl.h>

#include "common/base.h"
#include "common/driver_table.h"
#include "common/handles.h"
#include "common/machine.h"

#define CHUNK_BYTES (128 * 1024)

// One step of a collective, as one rank offers it to the others.
struct offer {
    size_t count;
    ncclDataType_t type;
    _Alignas(64) char data[CHUNK_BYTES];
};

// The memory that all ranks of a communicator share, in whichever process they are.
struct exchange {
    _Atomic uint32_t changes;  // counts every change here, for those who sleep until the next
    _Atomic int joined;
    struct seat {
        _Atomic bool taken;
        CUuuid gpu;
    char host[64];  // NCCL_HOSTID, with which processes on one machine pass for several
        _Atomic uint64_t steps;  // how many offers this rank has made
        // Two take turns: nobody reaches step n + 2 while a peer still reads step n.
        struct offer offers[2];
    } seats[];
};

// The ranks of a communicator that live in this process.
struct clique {
    struct clique *next;
    ncclUniqueId id;
    int ranks;
    struct exchange *exchange;
    ncclComm_t members[MAX_GPUS];
    _Atomic uint32_t size, closed, barrier_arrivals;
};

struct ncclComm {
    struct clique *clique;
    int rank;
    CUdevice device;
    CUcontext context;
    _Atomic bool aborted;
    uint32_t barriers;                   // how many this rank has entered
    _Atomic uint32_t issued, completed;  // collectives, which run in order on whatever streams
};

struct allreduce {
    ncclComm_t comm;
    CUstream stream;
    CUdeviceptr send, receive;
    size_t count;
    ncclDataType_t type;
    uint32_t turn;
};

// clique.c
ncclResult_t join_clique(ncclComm_t comm, const ncclUniqueId *id, int ranks);
ncclResult_t await_all_joined(ncclComm_t comm);
void announce_change(struct exchange *exchange);
void enter_barrier(ncclComm_t comm);
void leave_barrier(ncclComm_t comm);

// allreduce.c
extern struct module nccl_kernels;
ncclResult_t launch_allreduce(const struct allreduce *call);

// group.c: these do the work at once, or at the end of the calling thread's open group.
ncclResult_t submit_init(ncclComm_t comm);
ncclResult_t submit_allreduce(const struct allreduce *call);
