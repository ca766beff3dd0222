/* A library whose constructor waits for a thread that needs the loader. */
#include "scenario.h"

#include <dlfcn.h>

THREAD(look_up) {
    as("b");
    CHECK(dlsym(RTLD_DEFAULT, "puts"));
    return NULL;
}

__attribute__((constructor)) static void set_up(void) {
    pthread_t thread = start(look_up, NULL);
    as("a");
    pthread_join(thread, NULL);
    rest();
}
