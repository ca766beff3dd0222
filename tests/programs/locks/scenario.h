/* What the lock programs share. Each runs the scenario that its first argument names.
 *
 * A thread takes its name with as() once it holds what it should, just before it blocks, so a test
 * knows from the names and from /proc alone when the scene is set. Nothing here sleeps on a futex.
 */
#define _GNU_SOURCE 1
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LIFETIME 120 /* seconds, should the test that started it die */
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), _exit(1)))
#define THREAD(name) static void *name(void *argument __attribute__((unused)))
#define SCENARIO(function) {#function, function}

struct scenario {
    const char *name;
    void (*run)(void);
};

static int *arrivals;
static char **arguments; /* those after the scenario's name */

static inline void as(const char *name) { prctl(PR_SET_NAME, name); }

static inline __attribute__((noreturn)) void rest(void) {
    for (;;) sleep(1000);
}

static inline void arrive(void) { __sync_add_and_fetch(arrivals, 1); }

static inline void await(int count) {
    while (__sync_add_and_fetch(arrivals, 0) < count) usleep(500);
}

/* Returns once `count` threads, of any of our processes, have come this far. */
static inline void meet(int count) {
    arrive();
    await(count);
}

static inline pthread_t start(void *(*function)(void *), const void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, (void *)argument) == 0);
    return thread;
}

static inline pid_t start_child(void) {
    pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid == 0) alarm(LIFETIME);
    return pid;
}

static inline void *shared_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static inline pthread_mutex_t *shared_mutex(void) {
    pthread_mutex_t *mutex = (pthread_mutex_t *)shared_memory(sizeof *mutex);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(mutex, &attributes);
    return mutex;
}

static inline int open_file(const char *name) {
    int descriptor = open(name, O_RDWR | O_CREAT, 0600);
    CHECK(descriptor >= 0);
    return descriptor;
}

static inline struct timespec after(clockid_t clock, long milliseconds) {
    struct timespec time;
    clock_gettime(clock, &time);
    long nanoseconds = time.tv_nsec + milliseconds % 1000 * 1000000;
    time.tv_sec += milliseconds / 1000 + nanoseconds / 1000000000;
    time.tv_nsec = nanoseconds % 1000000000;
    return time;
}

static inline int play(const struct scenario *scenarios, size_t count, char **argv) {
    alarm(LIFETIME);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* Yama admits only ancestors otherwise */
    arrivals = (int *)shared_memory(sizeof *arrivals);
    for (size_t i = 0; argv[1] && i < count; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            arguments = argv + 2;
            CHECK(write(1, "ready\n", 6) == 6);
            scenarios[i].run();
            rest();
        }
    }
    fprintf(stderr, "no such scenario\n");
    return 2;
}

#define MAIN(...)                                                            \
    int main(int argc __attribute__((unused)), char **argv) {                \
        static const struct scenario scenarios[] = {__VA_ARGS__};            \
        return play(scenarios, sizeof scenarios / sizeof scenarios[0], argv); \
    }
