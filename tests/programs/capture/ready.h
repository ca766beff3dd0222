// Starts named threads, and says "ready" once those that should sleep do.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// A function that keeps its own frame and its own name.
#define FRAME __attribute__((noipa))
// After a call, keeps it from becoming a jump.
#define NO_TAIL_CALL() __asm__ volatile("")

struct start {
    void (*body)(void);
    const char *name;
    volatile long tid;
};

static void *begin(void *argument) {
    struct start *start = argument;
    pthread_setname_np(pthread_self(), start->name);
    start->tid = syscall(SYS_gettid);
    start->body();
    NO_TAIL_CALL();
    return NULL;
}

static inline long start_running(const char *name, void (*body)(void)) {
    struct start *start = malloc(sizeof *start);
    *start = (struct start){body, name, 0};
    pthread_t thread;
    if (pthread_create(&thread, NULL, begin, start)) abort();
    while (!start->tid) usleep(200);
    return start->tid;
}

static inline void await_state(long tid, char state) {
    char path[64], line[512] = "";
    snprintf(path, sizeof path, "/proc/self/task/%ld/stat", tid);
    do {
        usleep(200);
        FILE *file = fopen(path, "r");
        if (!file || !fread(line, 1, sizeof line - 1, file)) abort();
        fclose(file);
    } while (strrchr(line, ')')[2] != state);
}

static inline long start_sleeping(const char *name, void (*body)(void)) {
    long tid = start_running(name, body);
    await_state(tid, 'S');
    return tid;
}

__attribute__((constructor)) static void limit_life(void) { alarm(170); }

static inline void ready(void) {
    puts("ready");
    fflush(stdout);
}
