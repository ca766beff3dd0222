/* Programs that work, and whose waits look like hangs. */
#include "scenario.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#define LOCKS 4

static pthread_mutex_t locks[LOCKS];
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static int listener, ends[2];

static void start_many(int count, void *(*function)(void *)) {
    for (intptr_t i = 0; i < count; i++) start(function, (void *)i);
}

THREAD(lead_or_follow) {
    for (char byte;;) {
        as("pool");
        pthread_mutex_lock(&locks[0]);
        if (strcmp(arguments[0], "accept") == 0) accept(listener, NULL, NULL);
        if (strcmp(arguments[0], "read") == 0) CHECK(read(ends[0], &byte, 1) == 1);
        while (strcmp(arguments[0], "poll") == 0) poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 20);
        if (strcmp(arguments[0], "condvar") == 0) {
            pthread_mutex_lock(&locks[1]);
            pthread_cond_wait(&work, &locks[1]);
            pthread_mutex_unlock(&locks[1]);
        }
        pthread_mutex_unlock(&locks[0]);
    }
    return NULL;
}

/* The argument says how the leader waits for work. */
static void leader_follower(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(listen(listener, 1) == 0 && pipe(ends) == 0);
    start_many(4, lead_or_follow);
}

static void standby(void) {
    int child = start_child() == 0;
    if (child) await(1);
    as(child ? "standby" : "active");
    flock(open_file("leader.lock"), LOCK_EX);
    arrive();
}

THREAD(starve) {
    for (as("starved");;) {
        pthread_mutex_lock(&locks[0]);
        pthread_mutex_unlock(&locks[0]);
        sched_yield();
    }
    return NULL;
}

/* It lets go, but takes the mutex again before the woken waiter can. */
static void unfair(void) {
    start(starve, NULL);
    for (;;) {
        pthread_mutex_lock(&locks[0]);
        usleep(atoi(arguments[0]) * 1000);
        pthread_mutex_unlock(&locks[0]);
    }
}

THREAD(take_turns) {
    for (as("turn");; usleep(1000)) {
        pthread_mutex_lock(&locks[0]);
        usleep(50000);
        pthread_mutex_unlock(&locks[0]);
    }
    return NULL;
}

/* So long a queue that most of it does not move during a dump. */
static void convoy(void) { start_many(100, take_turns); }

THREAD(idle) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    for (;;) pthread_cond_wait(&work, &mutex);
    return NULL;
}

THREAD(lock_in_order) {
    unsigned seed = (intptr_t)argument;
    for (as("busy");;) {
        int low = rand_r(&seed) % (LOCKS - 1), high = low + 1 + rand_r(&seed) % (LOCKS - 1 - low);
        pthread_mutex_lock(&locks[low]);
        pthread_mutex_lock(&locks[high]);
        usleep(100);
        pthread_mutex_unlock(&locks[high]);
        pthread_mutex_unlock(&locks[low]);
    }
    return NULL;
}

/* The idle threads lie between the busy ones, so a scan meets those at different moments. */
static void ordered(void) {
    for (intptr_t i = 0; i < 8; i++) {
        start(lock_in_order, (void *)i);
        start_many(60, idle);
    }
}

THREAD(lock_briefly) {
    pthread_mutex_lock(&locks[0]);
    usleep(200);
    pthread_mutex_unlock(&locks[0]);
    return NULL;
}

THREAD(churn) {
    for (as("churn");;) pthread_join(start(lock_briefly, NULL), NULL);
    return NULL;
}

static void short_lived(void) {
    start_many(8, churn);
    start_many(100, idle);
}

THREAD(back_off) {
    int own = (intptr_t)argument;
    for (as("back-off");; usleep(100)) {
        pthread_mutex_lock(&locks[own]);
        usleep(2000);
        struct timespec deadline = after(CLOCK_REALTIME, atoi(arguments[0]));
        if (pthread_mutex_timedlock(&locks[!own], &deadline) == 0) pthread_mutex_unlock(&locks[!own]);
        pthread_mutex_unlock(&locks[own]);
    }
    return NULL;
}

/* The argument is the timeout in milliseconds. */
static void backing_off(void) { start_many(2, back_off); }

THREAD(unlock_for_another) {
    for (;;) {
        usleep(50000);
        pthread_mutex_unlock(&locks[0]);
    }
    return NULL;
}

/* A mutex used as a semaphore: its owner waits for it, and another thread lets it through. */
static void handed_over(void) {
    pthread_mutex_lock(&locks[0]);
    start(unlock_for_another, NULL);
    for (as("relocker");;) pthread_mutex_lock(&locks[0]);
}

static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;

THREAD(read_on) {
    for (;;) {
        pthread_rwlock_rdlock(&table);
        usleep(20000 + (intptr_t)argument * 3100);
        pthread_rwlock_unlock(&table);
    }
    return NULL;
}

/* Readers come and go, but overlap, so the writer seldom gets in. */
static void overlapping_readers(void) {
    start_many(3, read_on);
    for (as("writer");; usleep(1000)) {
        pthread_rwlock_wrlock(&table);
        pthread_rwlock_unlock(&table);
    }
}

THREAD(wait_for_sibling) {
    as("sibling");
    flock(open_file("siblings.lock"), LOCK_EX);
    rest();
}

/* One thread waits for a file lock that another thread of its process will let go. */
static void file_between_threads(void) {
    flock(open_file("siblings.lock"), LOCK_EX);
    start(wait_for_sibling, NULL);
}

MAIN(SCENARIO(leader_follower), SCENARIO(standby), SCENARIO(unfair), SCENARIO(convoy),
     SCENARIO(ordered), SCENARIO(short_lived), SCENARIO(backing_off), SCENARIO(handed_over),
     SCENARIO(file_between_threads), SCENARIO(overlapping_readers))
