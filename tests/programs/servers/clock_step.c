// Preloaded: sets the wall clock a day forward or back, whenever the file CLOCK_FILE grows a byte.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, __func__);
    int result = real(clock, time);
    struct stat file;
    if (clock == CLOCK_REALTIME && stat(getenv("CLOCK_FILE"), &file) == 0 && file.st_size)
        time->tv_sec += file.st_size % 2 ? 86400 : -86400;
    return result;
}
