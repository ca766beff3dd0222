// Small things that every stand-in needs.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define API __attribute__((visibility("default")))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

// Returns from the caller with a status that is not zero, which is success in all four APIs.
#define TRY(call)                          \
    do {                                   \
        __typeof__(call) status_ = (call); \
        if (status_) return status_;       \
    } while (0)

#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

int64_t now_ns(void);
void nap(int64_t ns);

// Sleeps while `*word == seen`, for at most `ns` unless that is 0. Works between processes too.
void futex_sleep(_Atomic uint32_t *word, uint32_t seen, int64_t ns);
void futex_wake(_Atomic uint32_t *word);

// Zeroed memory. Ends the process if there is none.
void *allocate(size_t bytes);
void *duplicate(const void *data, size_t bytes);

// Says on standard error why a call was refused, where its status alone would not.
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Call where a thread may wait for another. Under HANGDOG_SIM_STRICT, ends the process if the
// thread holds Python's GIL: the other thread could then never run.
void may_block(void);
