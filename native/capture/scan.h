#include <stdint.h>

// A thread's context switches in all, and those that it chose. `folder` holds the thread's folder.
uint64_t hangdog_switches(int folder, int64_t tid, uint64_t *voluntary);
