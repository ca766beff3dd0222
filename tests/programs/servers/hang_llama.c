// Preloaded into an unchanged llama-server. Once the file that HANG_FILE names exists, a thread
// called "holder" takes a mutex that every graph computation needs, and keeps it while the file does.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int held;

static int is_wanted(void) { return access(getenv("HANG_FILE"), F_OK) == 0; }

static void *hold(void *unused) {
    pthread_setname_np(pthread_self(), "holder");
    pthread_mutex_lock(&lock);
    for (held = 1; is_wanted();) usleep(100000);
    pthread_mutex_unlock(&lock);
    return unused;
}

int ggml_backend_sched_graph_compute_async(void *scheduler, void *graph) {
    if (is_wanted()) {
        pthread_t holder;
        held = 0;
        pthread_create(&holder, NULL, hold, NULL);
        pthread_detach(holder);
        while (!held) usleep(100);
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    int (*real)(void *, void *) = dlsym(RTLD_NEXT, __func__);
    return real(scheduler, graph);
}
