// Runs `shapes` from the library that the argument names.

#include <dlfcn.h>

int main(int argc, char **argv) { ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "shapes"))(); }
