#include "common/activity.h"

#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base.h"

// A gauge is within 1% of a new level after about five of these.
#define TIME_CONSTANT_NS (20.0 * MILLISECOND)

static double share_at(const struct gauge *gauge, int64_t time) {
    double level = gauge->users > 0;
    return level + (gauge->share - level) * exp((gauge->changed_ns - time) / TIME_CONSTANT_NS);
}

void gauge_add(struct gauge *gauge, int users) {
    int64_t time = now_ns();
    *gauge = (struct gauge){gauge->users + users, share_at(gauge, time), time};
}

double gauge_read(const struct gauge *gauge) { return share_at(gauge, now_ns()); }

struct activity *activity_publish(void) {
    size_t bytes = MAX_GPUS * sizeof(struct activity);
    char path[PATH_MAX];
    if (!state_path(path, "process.XXXXXX")) return allocate(bytes);
    // The file stays open and locked: the kernel drops the lock however the process ends.
    int file = mkostemp(path, O_CLOEXEC);
    return file < 0 || flock(file, LOCK_EX) != 0 ? NULL : map_shared(file, bytes);
}

static bool read_if_living(const char *path, int gpu, struct activity *activity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    ssize_t size = sizeof *activity;
    bool living = flock(file, LOCK_SH | LOCK_NB) != 0;
    bool found = living && pread(file, activity, size, gpu * size) == size && activity->pid;
    close(file);
    return found;
}

void activity_each(int gpu, void (*visit)(const struct activity *, void *), void *argument) {
    char pattern[PATH_MAX];
    glob_t files;
    if (!state_path(pattern, "process.*") || glob(pattern, 0, NULL, &files) != 0) return;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct activity activity;
        if (read_if_living(files.gl_pathv[i], gpu, &activity)) visit(&activity, argument);
    }
    globfree(&files);
}
