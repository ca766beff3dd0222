/* A second, tiny stand-in for the driver, which shares nothing with the simulator. Each call polls
 * for as many microseconds as it is given, or for ever. NAP is its sleep between polls, if any. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static volatile int status;
static int nap;

static __attribute__((constructor)) void load(void) { nap = atoi(getenv("NAP")); }

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static __attribute__((noinline)) void drain(long duration) {
    for (long end = now() + duration; now() < end || duration < 0;)
        if (nap) usleep(nap);
}

static __attribute__((noinline)) void drain_locked(long duration, void (*announce)(void)) {
    pthread_rwlock_wrlock(&lock);
    if (announce) announce();
    drain(duration);
    pthread_rwlock_unlock(&lock);
}

int cuLaunchKernel(long duration, void (*announce)(void)) {
    return drain_locked(duration, announce), status;
}

int cuMemFree_v2(long duration, void (*announce)(void)) {
    return drain_locked(duration, announce), status + status;
}

int cuStreamSynchronize(long duration) { return drain(duration), status; }
