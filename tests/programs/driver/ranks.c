/* Ranks on the tiny driver: as threads around its lock, or as processes. */
#include "../locks/scenario.h"

#define FOR_EVER -1

int cuLaunchKernel(long duration, void (*announce)(void));
int cuMemFree_v2(long duration, void (*announce)(void));
int cuStreamSynchronize(long duration);

THREAD(launch) {
    await(1);
    as(argument);
    cuLaunchKernel(0, NULL);
    rest();
}

THREAD(stand_by) {
    as("rank-3");
    cuStreamSynchronize(FOR_EVER);
    rest();
}

/* The argument is the call under which rank 2 keeps the lock. */
static void threads(void) {
    start(launch, "rank-0");
    start(launch, "rank-1");
    start(stand_by, NULL);
    as("rank-2");
    (strcmp(arguments[0], "free") ? cuLaunchKernel : cuMemFree_v2)(FOR_EVER, arrive);
}

/* No variable tells one turn from the next, and nearly all the time is spent in one call. */
static __attribute__((noreturn)) void train(void) {
    for (;; usleep(1000)) cuStreamSynchronize(30000);
}

/* The same, and it calls nothing in between. */
static __attribute__((noreturn)) void compute(void) {
    static volatile long sum;
    for (;; cuStreamSynchronize(3000))
        for (int i = 0; i < 300000; i++) sum += i;
}

/* The argument says what rank 1 does, or how all of them work. */
static void processes(void) {
    const char *ranks[] = {"0", "1", "2"};
    for (int rank = 0; rank < 3; rank++) {
        if (start_child()) continue;
        const char *mode = arguments[0];
        if (rank == 1 && strcmp(mode, "exits") == 0) _exit(0);
        setenv("RANK", ranks[rank], 1);
        as(rank == 2 ? "last" : "rank");
        if (strcmp(mode, "train") == 0) train();
        if (strcmp(mode, "compute") == 0) compute();
        while (rank == 1 && strcmp(mode, "naps") == 0) usleep(1000);
        cuStreamSynchronize(FOR_EVER);
    }
    while (wait(NULL) > 0) continue;
}

MAIN(SCENARIO(threads), SCENARIO(processes))
