// Copies between host and device, in stream order.
#include <stdlib.h>
#include <string.h>

#include "cuda/driver.h"

struct copy {
    void *to;
    const void *from;
    size_t bytes;
    void *staging;
};

static void run_copy(const void *arguments) {
    const struct copy *copy = arguments;
    // After a fault nobody waits for us, so the host's buffer may be gone.
    if (!kernel_context()->fault) memcpy(copy->to, copy->from, copy->bytes);
    free(copy->staging);
}

static bool is_pinned(const void *host, size_t bytes) {
    return host_span((uintptr_t)host, bytes) == host;
}

static CUresult prepare(const struct copy *copy, CUstream *stream) {
    CUcontext context;
    TRY(current_context(&context));
    TRY(resolve_stream(context, stream));
    return copy->to && copy->from ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult submit(const struct copy *copy, CUstream stream, bool wait) {
    lock_shared();
    uint32_t ticket = enqueue(stream, run_copy, copy, sizeof *copy);
    unlock_shared();
    return wait ? await_ticket(stream, ticket) : CUDA_SUCCESS;
}

// Pageable memory is staged at once, so that the caller may reuse it. Pinned memory is read later.
static CUresult upload(CUdeviceptr to, const void *from, size_t bytes, CUstream stream, bool wait) {
    struct copy copy = {.to = host_span(to, bytes), .from = from, .bytes = bytes};
    TRY(prepare(&copy, &stream));
    if (!is_pinned(from, bytes)) copy.from = copy.staging = duplicate(from, bytes);
    return submit(&copy, stream, wait);
}

// A copy to pageable memory returns only when it is done, even in its Async form.
static CUresult download(void *to, CUdeviceptr from, size_t bytes, CUstream stream, bool wait) {
    struct copy copy = {.to = to, .from = host_span(from, bytes), .bytes = bytes};
    TRY(prepare(&copy, &stream));
    return submit(&copy, stream, wait || !is_pinned(to, bytes));
}

API CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    return upload(to, from, bytes, NULL, true);
}

API CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return upload(to, from, bytes, stream, false);
}

API CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
    return download(to, from, bytes, NULL, true);
}

API CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return download(to, from, bytes, stream, false);
}
