#include "common/handles.h"

#include <pthread.h>
#include <search.h>

#include "common/base.h"

struct record {
    const void *handle;
    enum kind kind;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *records;

static int compare(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const struct record *)left)->handle;
    uintptr_t b = (uintptr_t)((const struct record *)right)->handle;
    return (a > b) - (a < b);
}

void *handle_create(enum kind kind, size_t bytes) {
    void *handle = allocate(bytes);
    struct record record = {handle, kind};
    pthread_mutex_lock(&mutex);
    tsearch(duplicate(&record, sizeof record), &records, compare);
    pthread_mutex_unlock(&mutex);
    return handle;
}

static bool look_up(const void *handle, enum kind kind, bool close) {
    pthread_mutex_lock(&mutex);
    struct record **found = tfind(&(struct record){.handle = handle}, &records, compare);
    bool valid = found && (*found)->kind == kind;
    if (valid && close) (*found)->kind = 0;
    pthread_mutex_unlock(&mutex);
    return valid;
}

bool handle_is(const void *handle, enum kind kind) { return look_up(handle, kind, false); }

bool handle_close(const void *handle, enum kind kind) { return look_up(handle, kind, true); }
