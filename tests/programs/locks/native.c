/* A library for interpreter.py, called with the GIL held or released as ctypes is told. */
#include "scenario.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile int held, wanted;

/* Called without the GIL: takes the mutex, then calls back into Python. */
void lock_then_call(void (*callback)(void)) {
    pthread_mutex_lock(&mutex);
    held = 1;
    while (!wanted) usleep(500);
    as("b");
    callback();
}

int is_held(void) { return held; }

void lock_with_gil(void) {
    wanted = 1;
    as("a");
    pthread_mutex_lock(&mutex);
}

void spin_with_gil(void) {
    for (as("holder"); !wanted;) continue;
}

void name_thread(const char *name) { as(name); }
