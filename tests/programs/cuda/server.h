// A server with one unnamed thread for each GPU:  server MODE GPUS
//
// In its first iteration one rank runs ahead, launches its allreduce, and then makes the call
// that MODE names. Its peers still have first launches to make.
//
//   first-launch  a kernel's first launch      free    cuMemFree      handle  cublasCreate
//   healthy       nobody runs ahead, and a warm-up loads every kernel
//   one-thread    one thread drives every GPU in a group call; hangs under CUDA_LAUNCH_BLOCKING
//
// Prints "rank R tid T" for each rank and "leader R", then "served" if the first iteration ends,
// and "ready" once it has or is stuck.
#pragma once

#include <pthread.h>
#include <sys/syscall.h>

#include "rank.h"

// Weak, so that the compiler keeps a function whole and under its own name.
#define OWN __attribute__((noinline, weak))

// The program's own functions that call the driver.
static struct steps {
    void (*add_bias)(struct rank *);
    void (*activate)(struct rank *);
    void (*free_scratch)(struct rank *);
    void (*create_handle)(cublasHandle_t *);
} steps;

enum stage { STARTING, ON_ITS_WAY, SERVED };

static struct worker {
    struct rank rank;
    pthread_t thread;
    clockid_t cpu_clock;
    int tid;
    int stage;
} workers[MAX_RANKS], *leader;

static const char *mode;
static int ranks, leader_passed;
static pthread_barrier_t all_ranks, all_threads;

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)

static int mode_is(const char *name) { return strcmp(mode, name) == 0; }

// Until the leader polls in the driver or is through. Bounded, so that any hang is the driver's.
static void await_leader(void) {
    long long end = read_clock(CLOCK_MONOTONIC) + 5000 * MILLISECOND, cpu_before = 0;
    while (!LOAD(leader_passed) && read_clock(CLOCK_MONOTONIC) < end) {
        long long cpu = read_clock(leader->cpu_clock);
        if (!cpu_before && LOAD(leader->stage) != STARTING) cpu_before = cpu;
        if (cpu_before && cpu - cpu_before > POLLING_CPU) return;
        usleep(1000);
    }
}

static void begin_layer(struct rank *rank) {
    project(rank);
    steps.add_bias(rank);
}

// SiLU changes no number this large.
static void end_layer(struct rank *rank) {
    steps.activate(rank);
    expect(rank, (SIDE + 1) * ranks);
}

static void run_ahead(struct rank *rank) {
    cublasHandle_t spare;
    begin_layer(rank);
    reduce(rank, COUNT);
    STORE(leader->stage, ON_ITS_WAY);
    if (mode_is("free"))
        steps.free_scratch(rank);
    else if (mode_is("handle"))
        steps.create_handle(&spare);
    else
        steps.activate(rank);
    STORE(leader_passed, 1);
    end_layer(rank);
}

static void iterate(struct rank *rank) {
    begin_layer(rank);
    reduce(rank, COUNT);
    end_layer(rank);
}

static void start_late(struct worker *worker) {
    // Every other rank is past its GEMM, so that some wait under cuBLAS and some under a launch.
    struct rank *rank = &worker->rank;
    int is_past_gemm = rank->index % 2;
    if (is_past_gemm) project(rank);
    pthread_barrier_wait(&all_ranks);
    await_leader();
    STORE(worker->stage, ON_ITS_WAY);
    if (!is_past_gemm) project(rank);
    steps.add_bias(rank);
    reduce(rank, COUNT);
    end_layer(rank);
}

static void introduce(struct worker *worker) {
    worker->tid = (int)syscall(SYS_gettid);
    CHECK(pthread_getcpuclockid(pthread_self(), &worker->cpu_clock));
}

static void *drive_one_gpu(void *argument) {
    struct worker *worker = (struct worker *)argument;
    struct rank *rank = &worker->rank;
    introduce(worker);
    CHECK(cuCtxSetCurrent(rank->context));
    pthread_barrier_wait(&all_threads);
    if (mode_is("healthy")) {
        begin_layer(rank);
        steps.activate(rank);
        pthread_barrier_wait(&all_ranks);
        iterate(rank);
    } else if (worker == leader) {
        pthread_barrier_wait(&all_ranks);
        run_ahead(rank);
    } else {
        start_late(worker);
    }
    STORE(worker->stage, SERVED);
    for (;; usleep(5000)) iterate(rank);
    return NULL;
}

static void on_every_gpu(void (*step)(struct rank *)) {
    for (int i = 0; i < ranks; i++) {
        CHECK(cuCtxSetCurrent(workers[i].rank.context));
        step(&workers[i].rank);
    }
}

static void *drive_every_gpu(void *unused) {
    for (int i = 0; i < ranks; i++) introduce(&workers[i]);
    pthread_barrier_wait(&all_threads);
    for (;; usleep(5000)) {
        on_every_gpu(begin_layer);
        if (LOAD(leader->stage) == STARTING) STORE(leader->stage, ON_ITS_WAY);
        CHECK(ncclGroupStart());
        for (int i = 0; i < ranks; i++) reduce(&workers[i].rank, COUNT);
        CHECK(ncclGroupEnd());
        on_every_gpu(end_layer);
        for (int i = 0; i < ranks; i++) STORE(workers[i].stage, SERVED);
        STORE(leader_passed, 1);
    }
    return unused;
}

static int is_asleep(int tid) {
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    FILE *file = fopen(path, "r");
    CHECK(!file || fscanf(file, "%*d (%*[^)]) %c", &state) != 1 || fclose(file));
    return state == 'S';
}

static int is_blocked(struct worker *worker) {
    return worker->tid == leader->tid ||
           (LOAD(worker->stage) == ON_ITS_WAY && is_asleep(worker->tid));
}

static void await_first_iteration(void) {
    if (!mode_is("healthy")) await_leader();
    for (;; usleep(1000)) {
        int served = 0, blocked = 0;
        for (int i = 0; i < ranks; i++) {
            served += LOAD(workers[i].stage) == SERVED;
            blocked += is_blocked(&workers[i]);
        }
        if (served == ranks) puts("served");
        if (served == ranks || (blocked == ranks && !LOAD(leader_passed) && !mode_is("healthy")))
            return;
    }
}

static int serve(int argc, char **argv, struct steps own) {
    alarm(LIMIT_SECONDS);
    steps = own;
    CHECK(argc != 3 || (ranks = atoi(argv[2])) < 2 || ranks > MAX_RANKS);
    mode = argv[1];
    leader = &workers[ranks > 2 ? 2 : 1];

    ncclComm_t comms[MAX_RANKS];
    CHECK(ncclCommInitAll(comms, ranks, NULL));
    for (int i = 0; i < ranks; i++) {
        open_rank(&workers[i].rank, i, ranks);
        workers[i].rank.comm = comms[i];
    }
    int threads = mode_is("one-thread") ? 1 : ranks;
    pthread_barrier_init(&all_ranks, NULL, ranks);
    pthread_barrier_init(&all_threads, NULL, threads + 1);
    for (int i = 0; i < threads; i++)
        CHECK(pthread_create(&workers[i].thread, NULL,
                             threads == 1 ? drive_every_gpu : drive_one_gpu, &workers[i]));
    pthread_barrier_wait(&all_threads);

    for (int i = 0; i < ranks; i++) printf("rank %d tid %d\n", i, workers[i].tid);
    printf("leader %d\n", leader->rank.index);
    await_first_iteration();
    announce_ready();
    return pthread_join(workers[0].thread, NULL);
}
