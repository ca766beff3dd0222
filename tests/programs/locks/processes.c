/* Hangs that cross processes. Lock files are made in the working directory. */
#include "scenario.h"

#define OFD_SETLKW 38 /* older headers lack it */

static pthread_mutex_t private_mutex = PTHREAD_MUTEX_INITIALIZER;

static void shared_crossed(void) {
    pthread_mutex_t *mutexes[] = {shared_mutex(), shared_mutex()};
    int child = start_child() == 0;
    pthread_mutex_lock(mutexes[child]);
    meet(2);
    as(child ? "b" : "a");
    pthread_mutex_lock(mutexes[!child]);
}

static void shared_rwlock(void) {
    pthread_rwlock_t *table = shared_memory(sizeof *table);
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_rwlock_init(table, &attributes);
    pthread_rwlock_wrlock(table);
    pid_t child = start_child();
    as(child ? "a" : "b");
    if (child) waitid(P_PID, child, &(siginfo_t){0}, WEXITED);
    else pthread_rwlock_rdlock(table);
}

/* The argument says whether the holder is reaped or stays a zombie. */
static void shared_holder_died(void) {
    pthread_mutex_t *mutex = shared_mutex();
    pid_t child = start_child();
    if (!child) _exit(pthread_mutex_lock(mutex));
    int keep = strcmp(arguments[0], "zombie") == 0 ? WNOWAIT : 0;
    waitid(P_PID, child, &(siginfo_t){0}, WEXITED | keep);
    as("a");
    pthread_mutex_lock(mutex);
}

/* As PID 1 of a namespace: an unrelated program gets the id of a holder that died. */
static void id_reused(void) {
    pthread_mutex_t *mutex = shared_mutex();
    int started[2];
    pid_t holder = start_child();
    if (!holder) _exit(pthread_mutex_lock(mutex));
    waitpid(holder, NULL, 0);
    CHECK(getpid() == 1 && pipe2(started, O_CLOEXEC) == 0);
    CHECK(dprintf(open("/proc/sys/kernel/ns_last_pid", O_WRONLY), "%d", holder - 1) > 0);
    pid_t stranger = start_child();
    if (!stranger) _exit(execlp("sleep", "sleep", "120", NULL));
    close(started[1]);
    CHECK(stranger == holder && read(started[0], started, 1) == 0);
    as("a");
    pthread_mutex_lock(mutex);
}

/* Two runs share a mutex in a file. The argument says whether this one keeps it or waits. */
static void through_file(void) {
    int file = open_file("shared.mutex");
    CHECK(ftruncate(file, 4096) == 0);
    pthread_mutex_t *mutex = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int keeps = strcmp(arguments[0], "keep") == 0;
    if (keeps) *mutex = *shared_mutex();
    else as("a");
    pthread_mutex_lock(mutex);
    as("holder");
}

THREAD(hold_over_fork) {
    pthread_mutex_lock(&private_mutex);
    arrive();
    await(2);
    pthread_mutex_unlock(&private_mutex);
    rest();
}

static void held_over_fork(void) {
    start(hold_over_fork, NULL);
    await(1);
    if (start_child()) {
        arrive();
        as("parent");
        wait(NULL);
    }
    as("a");
    pthread_mutex_lock(&private_mutex);
}

static void lock_file(const char *style, const char *name, off_t first, off_t length) {
    struct flock range = {.l_type = F_WRLCK, .l_start = first, .l_len = length};
    int descriptor = open_file(name);
    if (strcmp(style, "flock") == 0) CHECK(flock(descriptor, LOCK_EX) == 0);
    else CHECK(fcntl(descriptor, strcmp(style, "ofd") ? F_SETLKW : OFD_SETLKW, &range) == 0);
}

/* The argument is flock or ofd: the kernel itself refuses a cycle of POSIX locks. */
static void files_crossed(void) {
    const char *names[] = {"first.lock", "second.lock"};
    int child = start_child() == 0;
    lock_file(arguments[0], names[child], 0, 0);
    meet(2);
    as(child ? "b" : "a");
    lock_file(arguments[0], names[!child], 0, 0);
}

static void file_twice(void) {
    lock_file("flock", "twice.lock", 0, 0);
    as("a");
    lock_file("flock", "twice.lock", 0, 0);
}

/* The parent waits for a child that needs its part of a file. A bystander has another part. */
static void range_and_child(void) {
    if (!start_child()) {
        lock_file("posix", "ranges.lock", 0, 10);
        as("bystander");
        arrive();
        rest();
    }
    lock_file("posix", "ranges.lock", 10, 10);
    await(1);
    pid_t child = start_child();
    as(child ? "a" : "b");
    if (child) waitpid(child, NULL, 0);
    else lock_file("posix", "ranges.lock", 15, 1);
}

static void file_and_mutex(void) {
    pthread_mutex_t *mutex = shared_mutex();
    int child = start_child() == 0;
    if (child) pthread_mutex_lock(mutex);
    else lock_file("flock", "mixed.lock", 0, 0);
    meet(2);
    as(child ? "b" : "a");
    if (child) lock_file("flock", "mixed.lock", 0, 0);
    else pthread_mutex_lock(mutex);
}

/* The child fills its error pipe. The argument says whether the parent waits for its end or reads
 * its other pipe. */
static void pipe_full(void) {
    static char text[1 << 20];
    int output[2], errors[2];
    CHECK(pipe(output) == 0 && pipe(errors) == 0);
    pid_t child = start_child();
    close(output[!!child]);
    close(errors[!!child]);
    as(child ? "a" : "b");
    if (!child) CHECK(write(errors[1], text, sizeof text) > 0);
    else if (strcmp(arguments[0], "wait") == 0) waitpid(child, NULL, 0);
    else CHECK(read(output[0], text, 1) == 1);
}

MAIN(SCENARIO(shared_crossed), SCENARIO(shared_rwlock), SCENARIO(shared_holder_died),
     SCENARIO(held_over_fork), SCENARIO(files_crossed), SCENARIO(file_twice),
     SCENARIO(range_and_child), SCENARIO(file_and_mutex), SCENARIO(pipe_full),
     SCENARIO(id_reused), SCENARIO(through_file))
