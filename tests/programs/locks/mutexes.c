/* Hangs on pthread mutexes, rwlocks and joins, within one process. */
#include "scenario.h"

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

#define HOUR (3600 * 1000)

static void make(pthread_mutex_t *mutex, const char *type) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (strstr(type, "recursive")) pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    if (strstr(type, "errorcheck")) pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    if (strstr(type, "adaptive")) pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
    if (strstr(type, "robust")) pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (strstr(type, "inherit")) pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    if (strstr(type, "shared")) pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    CHECK(pthread_mutex_init(mutex, &attributes) == 0);
}

static void lock(pthread_mutex_t *mutex, const char *how) {
    struct timespec deadline = after(CLOCK_REALTIME, HOUR);
#if __GLIBC_PREREQ(2, 30)
    if (strstr(how, "monotonic")) {
        deadline = after(CLOCK_MONOTONIC, HOUR);
        CHECK(pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &deadline) == 0);
        return;
    }
#endif
    if (strstr(how, "timed")) CHECK(pthread_mutex_timedlock(mutex, &deadline) == 0);
    else CHECK(pthread_mutex_lock(mutex) == 0);
}

THREAD(second_then_first) {
    pthread_mutex_lock(&second);
    meet(2);
    as("b");
    lock(&first, argument);
    rest();
}

/* The argument lists the mutexes' attributes, and how they are taken. */
static void crossed(void) {
    make(&first, arguments[0]);
    make(&second, arguments[0]);
    start(second_then_first, arguments[0]);
    pthread_mutex_lock(&first);
    meet(2);
    as("a");
    lock(&second, arguments[0]);
}

static void relock(void) {
    make(&first, arguments[0]);
    pthread_mutex_lock(&first);
    as("a");
    CHECK(pthread_mutex_lock(&first) == 0);
}

THREAD(lock_and_leave) {
    pthread_mutex_lock(&first);
    return NULL;
}

THREAD(take_first) {
    await(1);
    as(argument);
    pthread_mutex_lock(&first);
    rest();
}

static void holder_exited(void) {
    pthread_join(start(lock_and_leave, NULL), NULL);
    arrive();
    take_first("a");
}

static void main_exited(void) {
    pthread_mutex_lock(&first);
    start(take_first, "a");
    as("gone");
    arrive();
    syscall(SYS_exit, 0); /* this thread alone */
}

static void joins_its_waiter(void) {
    pthread_mutex_lock(&first);
    pthread_t thread = start(take_first, "b");
    arrive();
    as("a");
    pthread_join(thread, NULL);
}

static volatile unsigned long turns;

/* The arguments say what the holder does instead of letting go, and the mutex's attributes. */
static void held(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    make(&first, arguments[1]);
    pthread_mutex_lock(&first);
    start(take_first, "a");
    start(take_first, "b");
    arrive();
    as("holder");
    while (strcmp(arguments[0], "spin") == 0) turns++;
    while (strcmp(arguments[0], "yield") == 0) sched_yield();
    while (strcmp(arguments[0], "nap") == 0) usleep(10000);
    for (char text[400]; strcmp(arguments[0], "format") == 0;) snprintf(text, 400, "%f", 1e300 * ++turns);
    if (strcmp(arguments[0], "read") == 0) CHECK(read(ends[0], ends, 1) == 1);
    if (strcmp(arguments[0], "condvar") == 0) {
        pthread_mutex_lock(&second);
        for (;;) pthread_cond_wait(&never, &second);
    }
}

THREAD(wake_and_retake) {
    pthread_mutex_lock(&first);
    arrive();
    pthread_cond_wait(&never, &first);
    rest();
}

/* A signalled thread needs its mutex back, and the signaller joins it without unlocking. */
static void retake(void) {
    pthread_t thread = start(wake_and_retake, NULL);
    await(1);
    pthread_mutex_lock(&first);
    pthread_setname_np(thread, "b");
    pthread_cond_signal(&never);
    as("a");
    pthread_join(thread, NULL);
}

THREAD(take_table) {
    const char *name = argument;
    struct timespec deadline = after(CLOCK_REALTIME, HOUR);
    as(name);
    if (strcmp(name, "reader") == 0) pthread_rwlock_rdlock(&table);
    else if (strcmp(name, "timed-reader") == 0) pthread_rwlock_timedrdlock(&table, &deadline);
    else if (strcmp(name, "timed-writer") == 0) pthread_rwlock_timedwrlock(&table, &deadline);
    else pthread_rwlock_wrlock(&table);
    rest();
}

static void behind_writer(void) {
    const char *names[] = {"reader", "writer", "timed-reader", "timed-writer"};
    pthread_rwlock_wrlock(&table);
    for (int i = 0; i < 4; i++) start(take_table, names[i]);
    as("holder");
}

THREAD(keep_reading) {
    pthread_rwlock_rdlock(&table);
    as("holder");
    arrive();
    rest();
}

static void behind_reader(void) {
    start(keep_reading, NULL);
    await(1);
    start(take_table, "writer");
    start(take_table, "next-writer");
}

static void upgrade(void) {
    pthread_rwlock_rdlock(&table);
    as("a");
    pthread_rwlock_wrlock(&table);
}

/* Where writers are preferred, a second read lock queues behind a writer who waits for the first. */
static void read_twice(void) {
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&table, &attributes);
    pthread_rwlock_rdlock(&table);
    start(take_table, "writer");
    while (pthread_rwlock_tryrdlock(&table) == 0) {
        pthread_rwlock_unlock(&table);
        usleep(500);
    }
    as("reader");
    pthread_rwlock_rdlock(&table);
}

THREAD(mutex_then_table) {
    pthread_mutex_lock(&first);
    meet(2);
    return take_table("reader");
}

static void rwlock_and_mutex(void) {
    pthread_rwlock_wrlock(&table);
    start(mutex_then_table, NULL);
    meet(2);
    take_first("a");
}

THREAD(read_then_lock) {
    pthread_rwlock_rdlock(&table);
    meet(2);
    as("b");
    pthread_mutex_lock(&first);
    rest();
}

/* A cycle that only a suspect closes. The main thread lives on, so it might hold the read lock. */
THREAD(lock_then_write) {
    pthread_mutex_lock(&first);
    meet(2);
    return take_table("a");
}

static void through_reader(void) {
    start(read_then_lock, NULL);
    start(lock_then_write, NULL);
}

static pthread_barrier_t barrier;

THREAD(arrive_locked) {
    int is_first = pthread_mutex_trylock(&first) == 0;
    as(is_first ? "holder" : "a");
    if (!is_first) pthread_mutex_lock(&first);
    pthread_barrier_wait(&barrier);
    rest();
}

/* Peers in one function, like a pool behind its leader, but the holder waits for them. */
static void barrier_under_lock(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    start(arrive_locked, NULL);
    start(arrive_locked, NULL);
}

THREAD(keep_trying) {
    for (as("a");;) {
        struct timespec deadline = after(CLOCK_REALTIME, 100);
        pthread_mutex_timedlock(&first, &deadline);
    }
    return NULL;
}

static void retried(void) {
    pthread_mutex_lock(&first);
    start(keep_trying, NULL);
    for (as("holder");;) usleep(10000);
}

/* The mutex was freed and its memory used again. */
static void overwritten(void) {
    memset(&first, 0, sizeof first);
    first.__data.__lock = 1;
    arrive();
    take_first("a");
}

static void ignore(int number) { (void)number; }

/* A profiler's timer wakes one thread of the cycle all the time. */
static void crossed_under_signals(void) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
    struct itimerspec often = {{0, 20000000}, {0, 20000000}};
    signal(SIGPROF, ignore);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &often, NULL) == 0);
    crossed();
}

THREAD(unlock_later) {
    as("later");
    sleep(1000);
    pthread_mutex_unlock(&first);
    rest();
}

THREAD(lock_later) {
    as("later");
    sleep(1000);
    pthread_mutex_trylock(&first);
    rest();
}

/* The mutex serves as a semaphore. The arguments say whether another thread will unlock it or only
 * try it, and whether the thread that locked it is the waiter or has exited. */
static void handed_over(void) {
    start(strcmp(arguments[0], "unlock") ? lock_later : unlock_later, NULL);
    if (strcmp(arguments[1], "exited") == 0) holder_exited();
    else relock();
}

THREAD(read_one_write_other) {
    static pthread_rwlock_t tables[2] = {PTHREAD_RWLOCK_INITIALIZER, PTHREAD_RWLOCK_INITIALIZER};
    pthread_rwlock_t *volatile own = &tables[!argument];
    pthread_rwlock_rdlock(own);
    meet(2);
    as(argument ? "a" : "b");
    pthread_rwlock_wrlock(&tables[!!argument]);
    rest();
}

static void readers_crossed(void) {
    start(read_one_write_other, NULL);
    start(read_one_write_other, "");
}

MAIN(SCENARIO(handed_over), SCENARIO(readers_crossed),
     SCENARIO(crossed), SCENARIO(relock), SCENARIO(holder_exited), SCENARIO(main_exited),
     SCENARIO(joins_its_waiter), SCENARIO(held), SCENARIO(retake), SCENARIO(behind_writer),
     SCENARIO(behind_reader), SCENARIO(upgrade), SCENARIO(read_twice), SCENARIO(rwlock_and_mutex),
     SCENARIO(overwritten), SCENARIO(crossed_under_signals), SCENARIO(through_reader),
     SCENARIO(barrier_under_lock), SCENARIO(retried))
