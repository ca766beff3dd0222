/* Loads the libraries that it is given, says how that went, and waits. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    alarm(120);
    for (int i = 1; i < argc; i++)
        puts(dlopen(argv[i], RTLD_NOW) ? "loaded" : dlerror());
    puts("ready");
    fflush(stdout);
    pause();
}
