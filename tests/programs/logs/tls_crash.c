/* Crashes for real inside _dl_allocate_tls_init, and prints its stack as crash handlers do.
 * The race itself is too rare to wait for, so the function gets a bad pointer instead. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

static void print_stack(int number) {
    void *frames[16];
    backtrace_symbols_fd(frames, backtrace(frames, 16), STDERR_FILENO);
    _exit(128 + number);
}

int main(void) {
    void *(*allocate)(void *, int) = dlsym(RTLD_DEFAULT, "_dl_allocate_tls_init");
    void *warm[1];
    backtrace(warm, 1); /* loads the unwinder while that is still safe */
    signal(SIGSEGV, print_stack);
    return allocate && allocate((void *)16, 1);
}
