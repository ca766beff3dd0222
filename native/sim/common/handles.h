// Tells the handles that a library gave out from stale or made-up ones, without following them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum kind { CONTEXT = 1, STREAM, LIBRARY, KERNEL, FUNCTION, BLAS_HANDLE, COMMUNICATOR, EVENT_SET };

// A zeroed object that is never freed: its address is never reused, and queued work may keep it.
void *handle_create(enum kind kind, size_t bytes);
bool handle_is(const void *handle, enum kind kind);

// Makes a handle stale. False if it was not valid, so of two racing callers only one gets true.
bool handle_close(const void *handle, enum kind kind);
