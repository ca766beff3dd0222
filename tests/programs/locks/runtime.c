/* Hangs on the locks that glibc keeps for itself, and waits that have no holder. */
#include "scenario.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once_a = PTHREAD_ONCE_INIT, once_b = PTHREAD_ONCE_INIT;

static void set_up_b(void);

static void set_up_a(void) {
    meet(2);
    as("a");
    pthread_once(&once_b, set_up_b);
    rest();
}

static void set_up_b(void) {
    meet(2);
    as("b");
    pthread_once(&once_a, set_up_a);
    rest();
}

THREAD(run_b) {
    pthread_once(&once_b, set_up_b);
    rest();
}

static void once_crossed(void) {
    start(run_b, NULL);
    pthread_once(&once_a, set_up_a);
}

THREAD(print_under_mutex) {
    pthread_mutex_lock(&mutex);
    meet(2);
    as("b");
    printf("%d\n", *arrivals);
    rest();
}

static void stdio_crossed(void) {
    start(print_under_mutex, NULL);
    flockfile(stdout);
    meet(2);
    as("a");
    pthread_mutex_lock(&mutex);
}

THREAD(keep_stdout) {
    flockfile(stdout);
    return NULL;
}

static void stdio_holder_exited(void) {
    pthread_join(start(keep_stdout, NULL), NULL);
    as("a");
    printf("%d\n", *arrivals);
}

/* malloc_stats writes to stderr while it holds the arena's lock. */
static void hold_arena(cookie_write_function_t *write) {
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write});
    setvbuf(stderr, NULL, _IONBF, 0);
    malloc_stats();
}

static void *volatile allocated;

static void allocate(int signal_number) {
    (void)signal_number;
    as("a");
    allocated = malloc(100000);
}

static ssize_t interrupt(void *cookie, const char *text, size_t size) {
    (void)cookie, (void)text;
    raise(SIGUSR1);
    return size;
}

THREAD(idle) { rest(); }

static void malloc_in_handler(void) {
    start(idle, NULL); /* with one thread, malloc takes no lock */
    signal(SIGUSR1, allocate);
    hold_arena(interrupt);
}

static int lock_in_callback(struct dl_phdr_info *info, size_t size, void *data) {
    (void)info, (void)size, (void)data;
    meet(2);
    as("a");
    pthread_mutex_lock(&mutex);
    rest();
}

THREAD(walk_under_mutex) {
    pthread_mutex_lock(&mutex);
    meet(2);
    as("b");
    dl_iterate_phdr(lock_in_callback, NULL);
    rest();
}

static void loader_crossed(void) {
    start(walk_under_mutex, NULL);
    dl_iterate_phdr(lock_in_callback, NULL);
}

/* The argument is plugin.c, built as a library. */
static void constructor_joins(void) { CHECK(dlopen(arguments[0], RTLD_NOW)); }

static sem_t semaphore;
static pthread_barrier_t barrier;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

THREAD(wait_for) {
    const char *name = argument;
    struct timespec deadline = after(CLOCK_REALTIME, 3600 * 1000);
    int word = 0;
    if (strstr(name, "condvar")) pthread_mutex_lock(&mutex);
    as(name);
    if (strcmp(name, "condvar") == 0) pthread_cond_wait(&condition, &mutex);
    if (strcmp(name, "timed-condvar") == 0) pthread_cond_timedwait(&condition, &mutex, &deadline);
    if (strcmp(name, "semaphore") == 0) sem_wait(&semaphore);
    if (strcmp(name, "timed-semaphore") == 0) sem_timedwait(&semaphore, &deadline);
    if (strcmp(name, "barrier") == 0) pthread_barrier_wait(&barrier);
    syscall(SYS_futex, &word, 128, 0, NULL);
    rest();
}

static void idle_pool(void) {
    const char *names[] = {"condvar", "timed-condvar", "semaphore", "timed-semaphore", "barrier"};
    sem_init(&semaphore, 0, 0);
    pthread_barrier_init(&barrier, NULL, 2);
    for (int i = 0; i < 5; i++) start(wait_for, names[i]);
    pthread_t last = start(wait_for, "futex");
    as("joiner");
    pthread_join(last, NULL);
}

/* A futex of the program's own, with the very words of a glibc mutex that a dead thread holds. */
static void look_alike(void) {
    static int words[10] __attribute__((aligned(8))) = {2, 0, 4000000, 1};
    as("a");
    syscall(SYS_futex, words, 128, 2, NULL);
}

MAIN(SCENARIO(once_crossed), SCENARIO(stdio_crossed), SCENARIO(stdio_holder_exited),
     SCENARIO(malloc_in_handler), SCENARIO(loader_crossed), SCENARIO(constructor_joins),
     SCENARIO(idle_pool), SCENARIO(look_alike))
