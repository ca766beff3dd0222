// Threads that notice what a dump does to them. Each argument starts one kind. For each line on
// standard input, the program prints what they have noticed, as JSON.

#include "ready.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>

enum { MAX_PAUSES = 4096 };
static atomic_long interrupted, sent, received, pause_count, calm, is_calm;
static long pauses[MAX_PAUSES], burst_ns;

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

// These three calls are not restarted after a stop.
static void in_epoll(void) {
    struct epoll_event event;
    for (int set = epoll_create1(0);;) interrupted += epoll_wait(set, &event, 1, -1) < 0;
}
static void in_sigtimedwait(void) {
    sigset_t none;
    sigemptyset(&none);
    for (;;) interrupted += sigtimedwait(&none, NULL, &(struct timespec){1000, 0}) < 0;
}
static void in_recv(void) {
    int pair[2];
    char byte;
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    struct timeval limit = {1000, 0};
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    for (;;) interrupted += recv(pair[0], &byte, 1, 0) < 0;
}

FRAME void read_clock(void) {
    for (;;) now_ns();
}

// It never sleeps by itself, so a voluntary switch is a stop.
static void time_pauses(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    for (long switches = usage.ru_nvcsw, before = now_ns(), last = before;;) {
        getrusage(RUSAGE_THREAD, &usage);
        long now = now_ns();
        if (usage.ru_nvcsw != switches && pause_count < MAX_PAUSES) {
            pauses[pause_count] = now - before;
            pause_count++;
        }
        switches = usage.ru_nvcsw, before = last, last = now;
    }
}

static void event_loop(void) {
    struct epoll_event event;
    for (int set = epoll_create1(0);;) {
        for (long until = now_ns() + burst_ns; now_ns() < until;) continue;
        interrupted += epoll_wait(set, &event, 1, 1) < 0;
    }
}

static void count_signal(int number) { received++; }

// Real-time signals queue, so each one sent must arrive. It signals itself, and so spends most of
// its time taking delivery: just where a tracer can lose one.
static void storm(void) {
    long pid = getpid(), tid = syscall(SYS_gettid);
    while (!calm) sent += syscall(SYS_tgkill, pid, tid, SIGRTMIN) == 0;
    for (is_calm = 1;;) pause();
}

static void *briefly(void *unused) { return usleep(300), unused; }
static void churn(void) {
    for (pthread_t threads[8];;) {
        for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, briefly, NULL);
        for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
    }
}

// The parent of a vfork sleeps uninterruptibly until the child is done.
FRAME void in_kernel(void) {
    if (vfork() == 0) {
        syscall(SYS_nanosleep, &(struct timespec){170, 0}, NULL);
        _exit(0);
    }
}

static void answer(void) {
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        for (calm = sent > 0; calm && !is_calm;) usleep(1000);
        printf("{\"interrupted\": %ld, \"sent\": %ld, \"received\": %ld, \"pauses_ns\": [",
               interrupted, sent, received);
        for (long i = 0, count = pause_count; i < count; i++)
            printf(i ? ", %ld" : "%ld", pauses[i]);
        puts("]}");
    }
    exit(0);
}

static void start(const char *kind) {
    if (!strcmp(kind, "sleepers")) {
        start_sleeping("epoll", in_epoll);
        start_sleeping("sigtimedwait", in_sigtimedwait);
        start_sleeping("recv", in_recv);
    }
    if (!strcmp(kind, "clock")) start_running(kind, read_clock);
    if (!strcmp(kind, "pauses")) start_running(kind, time_pauses);
    if (!strcmp(kind, "storm")) start_running(kind, storm);
    if (!strcmp(kind, "churn")) start_running(kind, churn);
    if (!strcmp(kind, "kernel")) await_state(start_running(kind, in_kernel), 'D');
    if (sscanf(kind, "loop-%ldus", &burst_ns) == 1) {
        burst_ns *= 1000;
        start_running("loop", event_loop);
    }
}

int main(int argc, char **argv) {
    signal(SIGRTMIN, count_signal);
    for (int i = 1; i < argc; i++) start(argv[i]);
    if (!strcmp(argv[argc - 1], "leaderless")) {
        start_sleeping("answer", answer);
        ready();
        pthread_exit(NULL);
    }
    ready();
    if (!strcmp(argv[argc - 1], "main-loop")) burst_ns = 2000000, event_loop();
    answer();
}
