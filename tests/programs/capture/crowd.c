// Three writers wait behind a spinning holder, among as many idle threads as the argument says.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static volatile int held, idlers;

void *idle(void *unused) {
    pthread_mutex_lock(&queue);
    idlers++;
    for (;;) pthread_cond_wait(&work, &queue);
    return unused;
}

void *hold(void *unused) {
    pthread_rwlock_wrlock(&lock);
    for (held = 1; held;) continue;
    return unused;
}

void *want(void *unused) {
    pthread_rwlock_wrlock(&lock);
    return unused;
}

static void start(void *(*body)(void *), const char *name) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    if (pthread_create(&thread, &small, body, NULL)) abort();
    pthread_setname_np(thread, name);
}

void crowd(int count) {
    alarm(300);
    for (int i = 0; i < count; i++) start(idle, "idle");
    start(hold, "rank-2");
    while (!held || idlers < count) usleep(1000);
    start(want, "rank-0");
    start(want, "rank-1");
    start(want, "rank-3");
    puts("ready");
    fflush(stdout);
    for (;;) pause();
}

int main(int argc, char **argv) { crowd(argc > 1 ? atoi(argv[1]) : 0); }
