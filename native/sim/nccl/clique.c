// How ranks find each other: through a file named by their unique id, or within one process.
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "nccl/comm.h"

#define ID_FORMAT "simulated-%d-%" SCNx64

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct clique *cliques;

API ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    uint64_t random;
    if (!id) return ncclInvalidArgument;
    if (getrandom(&random, sizeof random, 0) != sizeof random) return ncclSystemError;
    *id = (ncclUniqueId){{0}};
    snprintf(id->internal, sizeof id->internal, ID_FORMAT, getpid(), random);
    return ncclSuccess;
}

static bool read_id(const ncclUniqueId *id, int *maker, uint64_t *random) {
    return memchr(id->internal, '\0', sizeof id->internal) &&
           sscanf(id->internal, ID_FORMAT, maker, random) == 2;
}

static bool exchange_path(const ncclUniqueId *id, char path[PATH_MAX]) {
    int maker;
    uint64_t random;
    return read_id(id, &maker, &random) && state_path(path, "nccl.%" PRIx64, random);
}

static struct exchange *open_exchange(const ncclUniqueId *id, int ranks) {
    size_t bytes = sizeof(struct exchange) + ranks * sizeof(struct seat);
    char path[PATH_MAX];
    if (exchange_path(id, path)) {
        int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        struct exchange *exchange = map_shared(file, bytes);
        close(file);
        return exchange;
    }
    int maker;
    uint64_t random;
    if (read_id(id, &maker, &random) && maker == getpid()) return allocate(bytes);
    complain("the NCCL id is not this process's; ranks in several need HANGDOG_SIM_STATE");
    return NULL;
}

static struct clique *find_clique(const ncclUniqueId *id, int ranks) {
    for (struct clique *clique = cliques; clique; clique = clique->next)
        if (memcmp(&clique->id, id, sizeof *id) == 0) return clique;
    struct clique fresh = {.next = cliques, .id = *id, .ranks = ranks};
    if (!(fresh.exchange = open_exchange(id, ranks))) return NULL;
    return cliques = duplicate(&fresh, sizeof fresh);
}

void announce_change(struct exchange *exchange) {
    exchange->changes++;
    futex_wake(&exchange->changes);
}

ncclResult_t join_clique(ncclComm_t comm, const ncclUniqueId *id, int ranks) {
    pthread_mutex_lock(&mutex);
    struct clique *clique = comm->clique = find_clique(id, ranks);
    pthread_mutex_unlock(&mutex);
    if (!clique) return ncclSystemError;
    struct exchange *exchange = clique->exchange;
    if (clique->ranks != ranks || atomic_exchange(&exchange->seats[comm->rank].taken, true))
        return ncclInvalidUsage;
    struct seat *seat = &exchange->seats[comm->rank];
    const char *host = getenv("NCCL_HOSTID");
    cuDeviceGetUuid(&seat->gpu, comm->device);
    snprintf(seat->host, sizeof seat->host, "%s", host ? host : "");
    clique->members[clique->size++] = comm;

    char path[PATH_MAX];
    if (++exchange->joined == ranks && exchange_path(id, path)) unlink(path);
    announce_change(exchange);
    return ncclSuccess;
}

static bool share_gpu(const struct seat *a, const struct seat *b) {
    return memcmp(&a->gpu, &b->gpu, sizeof a->gpu) == 0 && strcmp(a->host, b->host) == 0;
}

ncclResult_t await_all_joined(ncclComm_t comm) {
    struct exchange *exchange = comm->clique->exchange;
    int ranks = comm->clique->ranks;
    may_block();
    for (uint32_t seen; seen = exchange->changes, exchange->joined < ranks;)
        futex_sleep(&exchange->changes, seen, 0);
    for (int a = 0; a < ranks; a++)
        for (int b = 0; b < a; b++)
            if (share_gpu(&exchange->seats[a], &exchange->seats[b])) {
                complain("NCCL ranks %d and %d are on the same GPU", b, a);
                return ncclInvalidUsage;
            }
    return ncclSuccess;
}

// A barrier of this process's ranks, in two halves, as one thread may drive several of them.
void enter_barrier(ncclComm_t comm) {
    comm->barriers++;
    comm->clique->barrier_arrivals++;
    announce_change(comm->clique->exchange);
}

void leave_barrier(ncclComm_t comm) {
    struct clique *clique = comm->clique;
    uint32_t due = comm->barriers * clique->size;
    may_block();
    for (uint32_t seen; seen = clique->exchange->changes,
                        (int32_t)(due - clique->barrier_arrivals) > 0 && !comm->aborted;)
        futex_sleep(&clique->exchange->changes, seen, 0);
}
