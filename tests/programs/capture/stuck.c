// A library that never finishes loading, like NVML on a wedged driver.

#include <unistd.h>

__attribute__((constructor)) static void hang(void) { sleep(170); }
