// Stops one thread, copies its registers and its stack, and lets it go.
//
// This is C so that the target never waits for our interpreter lock or garbage collector.

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "scan.h"

enum { EVENT_STOP = 128, RED_ZONE = 128, SPIN_NS = 30000 };

// Mirrored by `_Request` in hangdog/capture/stop.py.
struct request {
    int64_t tid;
    int64_t memory;  // an open /proc/PID/mem
    int64_t timeout_ns;
    int64_t sp_index;          // of the stack pointer in `registers`
    const uint64_t *map_ends;  // ascending
    int64_t map_count;
    char *stack;
    int64_t capacity;
    int64_t sleeps;  // give up with EAGAIN unless it has slept just this often; negative for any
    // Results.
    uint64_t base;  // the address that `stack` was copied from
    int64_t length;
    int64_t error;
    uint64_t registers[64];
};

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int has_news(pid_t tid) {
    siginfo_t info = {0};
    int options = WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL;
    return waitid(P_PID, tid, &info, options) < 0 ? errno == ECHILD : info.si_pid != 0;
}

// Polls, because a blocking wait has no deadline, and because a wait that consumes a status could
// take an exit code from the target's parent or a signal from the target.
static int await_stop(pid_t tid, int64_t timeout_ns, siginfo_t *cause) {
    int64_t start = now_ns();
    for (int is_last = 0; ptrace(PTRACE_GETSIGINFO, tid, 0, cause) < 0;) {
        if (errno != ESRCH || is_last) return errno;
        int64_t waited = now_ns() - start;
        if (waited < SPIN_NS) continue;
        if ((is_last = has_news(tid))) continue;  // it has stopped just now, or it never will
        if (waited > timeout_ns) return ETIMEDOUT;
        // It may need our CPU to reach the stop.
        nanosleep(&(struct timespec){.tv_nsec = 10000 + waited / 256}, NULL);
    }
    return 0;
}

static uint64_t end_of_mapping(const struct request *request, uint64_t address) {
    int64_t low = 0, high = request->map_count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (request->map_ends[middle] <= address) low = middle + 1;
        else high = middle;
    }
    return low < request->map_count ? request->map_ends[low] : address;
}

static int copy(struct request *request) {
    struct iovec registers = {request->registers, sizeof request->registers};
    if (ptrace(PTRACE_GETREGSET, (pid_t)request->tid, NT_PRSTATUS, &registers) < 0) return errno;
    uint64_t sp = request->registers[request->sp_index];
    request->base = sp - RED_ZONE;
    uint64_t size = end_of_mapping(request, sp) - request->base;
    if (size > (uint64_t)request->capacity) size = request->capacity;
    ssize_t length = pread(request->memory, request->stack, size, request->base);
    request->length = length < 0 ? 0 : length;
    return 0;
}

// Asked at the last moment: on a busy machine, milliseconds have passed since our caller looked.
static int has_slept_since(const struct request *request) {
    uint64_t sleeps;
    int folder = open("/proc", O_RDONLY | O_CLOEXEC);
    hangdog_switches(folder, request->tid, &sleeps);
    close(folder);
    return sleeps != (uint64_t)request->sleeps;
}

static int trace(struct request *request) {
    pid_t tid = request->tid;
    if (request->sleeps >= 0 && has_slept_since(request)) return EAGAIN;
    // Unlike PTRACE_ATTACH, this sends no SIGSTOP, so our death leaves nothing behind.
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) < 0) return errno;
    if (ptrace(PTRACE_INTERRUPT, tid, 0, 0) < 0) return errno;
    siginfo_t cause;
    int error = await_stop(tid, request->timeout_ns, &cause);
    if (error) return error;
    error = copy(request);
    // A signal may have stopped it before we did, and then it is ours to pass on.
    long caught = cause.si_code >> 8 == EVENT_STOP ? 0 : cause.si_signo;
    ptrace(PTRACE_DETACH, tid, 0, caught);
    return error;
}

static void *tracer(void *argument) {
    struct request *request = argument;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
    request->error = trace(request);
    return NULL;
}

// Returns 0 or an errno value. The tracer is a thread of its own, since a target that never reached
// its stop cannot be detached: only the tracer's exit frees it.
int hangdog_stop(struct request *request) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, tracer, request);
    if (error) return error;
    pthread_join(thread, NULL);
    return request->error;
}
