#include "common/base.h"

#include <dlfcn.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/machine.h"

static struct timespec timespec_of(int64_t ns) {
    return (struct timespec){.tv_sec = ns / SECOND, .tv_nsec = ns % SECOND};
}

int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

void nap(int64_t ns) {
    struct timespec length = timespec_of(ns);
    nanosleep(&length, NULL);
}

void futex_sleep(_Atomic uint32_t *word, uint32_t seen, int64_t ns) {
    struct timespec limit = timespec_of(ns);
    syscall(SYS_futex, word, FUTEX_WAIT, seen, ns ? &limit : NULL, NULL, 0);
}

void futex_wake(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void *allocate(size_t bytes) {
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory) {
        complain("out of host memory");
        abort();
    }
    return memory;
}

void *duplicate(const void *data, size_t bytes) { return memcpy(allocate(bytes), data, bytes); }

void complain(const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "simulated GPU: %s\n", text);
}

static int (*holds_gil)(void);

static void find_python(void) {
    if (setting("HANGDOG_SIM_STRICT", 0)) holds_gil = dlsym(RTLD_DEFAULT, "PyGILState_Check");
}

void may_block(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    if (holds_gil && holds_gil()) {
        complain("a call that can block was made with the GIL held");
        abort();
    }
}
