// The device's side of a stream: a thread that runs its work in order. It stands for hardware,
// so it never takes the driver's lock.
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/driver.h"

struct work {
    struct work *next;
    uint64_t serial;
    kernel_code *code;
    max_align_t arguments[];
};

// Guards every queue and gauge. Never held while a kernel runs.
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t last_serial;
static _Atomic int computing;
static _Thread_local CUstream own_stream;

// The default stream and the blocking streams of a context wait for each other's earlier work.
static bool are_ordered(CUstream a, CUstream b) {
    CUstream default_stream = a->context->default_stream;
    return (a == default_stream && !b->non_blocking) || (b == default_stream && !a->non_blocking);
}

static bool can_start(CUstream stream) {
    if (!stream->first) return false;
    for (CUstream other = stream->context->streams; other; other = other->next)
        if (are_ordered(stream, other) && other->first &&
            other->first->serial < stream->first->serial)
            return false;
    return true;
}

static void count_traffic(int change) {
    computing += change;
    gauge_add(&own_stream->context->activity->traffic, change);
}

static void count_kernel(int change) {
    gauge_add(&own_stream->context->activity->kernels, change);
    count_traffic(change);
}

static void run_first(CUstream stream) {
    struct work *work = stream->first;
    count_kernel(+1);
    pthread_mutex_unlock(&mutex);
    work->code(work->arguments);
    pthread_mutex_lock(&mutex);
    count_kernel(-1);

    stream->first = work->next;
    free(work);
    stream->finished++;
    if (!stream->first) futex_wake(&stream->finished);
    for (CUstream other = stream->context->streams; other; other = other->next)
        if (are_ordered(stream, other)) pthread_cond_signal(&other->changed);
}

static void *serve(void *argument) {
    CUstream stream = own_stream = argument;
    pthread_mutex_lock(&mutex);
    while (stream->first || !stream->closed) {
        if (can_start(stream))
            run_first(stream);
        else
            pthread_cond_wait(&stream->changed, &mutex);
    }
    pthread_mutex_unlock(&mutex);
    return NULL;
}

// The thread takes none of the program's signals, nor the name of the rank that starts it.
static void start_thread(CUstream stream) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, serve, stream);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        complain("cannot start a stream's thread: %s", strerror(error));
        abort();
    }
    pthread_setname_np(thread, "cuda-sim-stream");
    pthread_detach(thread);
    stream->has_thread = true;
}

uint32_t enqueue(CUstream stream, kernel_code *code, const void *arguments, size_t bytes) {
    struct work *work = allocate(sizeof *work + bytes);
    work->code = code;
    memcpy(work->arguments, arguments, bytes);

    pthread_mutex_lock(&mutex);
    work->serial = ++last_serial;
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    uint32_t ticket = ++stream->submitted;
    if (!stream->has_thread) start_thread(stream);
    pthread_mutex_unlock(&mutex);
    pthread_cond_signal(&stream->changed);
    return ticket;
}

void close_queue(CUstream stream) {
    pthread_mutex_lock(&mutex);
    stream->closed = true;
    pthread_mutex_unlock(&mutex);
    pthread_cond_signal(&stream->changed);
}

uint64_t latest_serial(void) { return last_serial; }

uint64_t oldest_unfinished_serial(void) {
    pthread_mutex_lock(&mutex);
    uint64_t oldest = last_serial + 1;
    for (int device = 0; device < settings.devices; device++) {
        CUcontext context = primary_contexts[device];
        for (CUstream stream = context ? context->streams : NULL; stream; stream = stream->next)
            if (stream->first && stream->first->serial < oldest) oldest = stream->first->serial;
    }
    pthread_mutex_unlock(&mutex);
    return oldest;
}

bool any_stream_computes(void) { return computing > 0; }

CUcontext kernel_context(void) { return own_stream->context; }

uint64_t kernel_serial(void) { return own_stream->first->serial; }

void kernel_spins(bool spinning) {
    pthread_mutex_lock(&mutex);
    count_traffic(spinning ? -1 : +1);
    pthread_mutex_unlock(&mutex);
}
