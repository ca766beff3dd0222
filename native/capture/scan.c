// Reads what /proc says of many threads, and the tops of the sleepers' stacks. Nothing is stopped.
//
// In Python this was half of a dump of a thousand threads. Here it also runs beside our imports,
// and is quick enough to catch a thread that wakes every few hundred microseconds.

#include "scan.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { ATTEMPTS = 3, CALL_WORDS = 9 };

// Changes whenever the thread has run. Both counters are zero where the kernel cannot tell.
struct stamp {
    int64_t tid;
    uint64_t cpu_ns, wakeups;
};

// Mirrored by `_SIGHTING` in hangdog/capture/tasks.py.
struct sighting {
    struct stamp stamp;
    uint64_t started, cpu_ticks, sleeps;
    int64_t words;  // of `call`: nine in a system call, three outside one, none on a CPU
    int64_t call[CALL_WORDS];
    int64_t copied;  // bytes of stack, from the stack pointer up
    char state;      // zero for a thread that is gone
    char name[63];
};

static int open_file(int folder, int64_t tid, const char *name) {
    char path[48];
    snprintf(path, sizeof path, "%ld/%s", (long)tid, name);
    return openat(folder, path, O_RDONLY | O_CLOEXEC);
}

static char *read_text(int file, char *text, size_t size) {
    ssize_t length = pread(file, text, size - 1, 0);
    text[length < 0 ? 0 : length] = 0;
    return text;
}

static char *read_file(int folder, int64_t tid, const char *name, char *text, size_t size) {
    int file = open_file(folder, tid, name);
    read_text(file, text, size);
    if (file >= 0) close(file);
    return text;
}

static uint64_t number_after(const char *text, const char *key) {
    const char *found = strstr(text, key);
    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

uint64_t hangdog_switches(int folder, int64_t tid, uint64_t *voluntary) {
    char text[16384];
    read_file(folder, tid, "status", text, sizeof text);
    *voluntary = number_after(text, "\nvoluntary_ctxt_switches:");
    return *voluntary + number_after(text, "\nnonvoluntary_ctxt_switches:");
}

static struct stamp read_stamp(int folder, int64_t tid, int schedstat) {
    struct stamp stamp = {tid, 0, 0};
    char text[96], *at = read_text(schedstat, text, sizeof text);
    stamp.cpu_ns = strtoull(at, &at, 10);
    strtoull(at, &at, 10);
    stamp.wakeups = strtoull(at, &at, 10);
    // Some kernels have no such file, or fill it with zeros.
    uint64_t voluntary;
    if (!stamp.wakeups) stamp.wakeups = hangdog_switches(folder, tid, &voluntary);
    return stamp;
}

static int same(struct stamp a, struct stamp b) {
    return a.cpu_ns == b.cpu_ns && a.wakeups == b.wakeups;
}

static void read_stat(int folder, struct sighting *seen) {
    char text[1024];
    read_file(folder, seen->stamp.tid, "stat", text, sizeof text);
    char *name = strchr(text, '('), *at = strrchr(text, ')');  // the name may hold either
    if (!name || !at || at < name || !at[1] || !at[2]) return;
    snprintf(seen->name, sizeof seen->name, "%.*s", (int)(at - name - 1), name + 1);
    seen->state = at[2];
    // Fields are numbered as in proc(5).
    for (int field = 3; field <= 22 && (at = strchr(at, ' ')); field++) {
        at++;
        if (field == 14 || field == 15) seen->cpu_ticks += strtoull(at, NULL, 10);
        if (field == 22) seen->started = strtoull(at, NULL, 10);
    }
}

static void read_call(int folder, struct sighting *seen, char *stack, size_t stack_size) {
    char text[256], *end;
    char *at = read_file(folder, seen->stamp.tid, "syscall", text, sizeof text);
    if (!strncmp(at, "running", 7)) seen->state = 'R';
    for (; seen->words < CALL_WORDS; at = end) {
        uint64_t word = strtoull(at, &end, 0);
        if (end == at) break;
        seen->call[seen->words++] = word;
    }
    if (seen->words < 3) return;
    void *sp = (void *)seen->call[seen->words - 2];
    struct iovec ours = {stack, stack_size}, theirs = {sp, stack_size};
    ssize_t copied = process_vm_readv(seen->stamp.tid, &ours, 1, &theirs, 1, 0);
    seen->copied = copied < 0 ? 0 : copied;
}

// False if the thread has not run since `known`, which leaves `seen` as it was.
static int look(int folder, struct stamp known, struct sighting *seen, char *stack, size_t size) {
    int schedstat = open_file(folder, known.tid, "schedstat");
    struct stamp stamp = read_stamp(folder, known.tid, schedstat);
    int has_run = !known.wakeups || !same(stamp, known);
    for (int attempt = 1; has_run; attempt++) {
        *seen = (struct sighting){.stamp = stamp};
        read_stat(folder, seen);
        if (size && seen->state && seen->state != 'R') read_call(folder, seen, stack, size);
        if (!seen->words) break;
        if (same(stamp = read_stamp(folder, known.tid, schedstat), seen->stamp)) break;
        if (attempt == ATTEMPTS) {
            seen->words = seen->copied = 0;
            seen->state = 'R';
            break;
        }
    }
    if (has_run && seen->state == 'R') hangdog_switches(folder, known.tid, &seen->sleeps);
    if (schedstat >= 0) close(schedstat);
    return has_run;
}

// `folder` is an open /proc/PID/task. Writes a sighting, and up to `stack_size` bytes of stack, for
// each thread whose stamp is no longer the known one, and returns how many. With a `stack_size` of
// zero the target's memory is not touched, and nothing can block.
int64_t hangdog_scan(int folder, const struct stamp *known, int64_t count,
                     struct sighting *sightings, char *stacks, int64_t stack_size) {
    int64_t written = 0;
    for (int64_t i = 0; i < count; i++) {
        char *stack = stacks + written * stack_size;
        written += look(folder, known[i], sightings + written, stack, stack_size);
    }
    return written;
}
