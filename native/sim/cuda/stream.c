// The host's side of a stream: creating one, and waiting for it.
#include <stdatomic.h>

#include "cuda/driver.h"

// The real driver polls without a pause. Here the cores are the GPUs as well, so a wait leaves
// them free at first, and whenever a kernel needs them for arithmetic.
#define POLITE_NS (20 * MILLISECOND)
#define PAUSE_NS MILLISECOND

CUstream create_stream(CUcontext context, bool non_blocking) {
    CUstream stream = handle_create(STREAM, sizeof *stream);
    stream->context = context;
    stream->non_blocking = non_blocking;
    pthread_cond_init(&stream->changed, NULL);
    stream->next = context->streams;
    while (!atomic_compare_exchange_weak(&context->streams, &stream->next, stream)) continue;
    return stream;
}

CUresult resolve_stream(CUcontext context, CUstream *stream) {
    if (!*stream) *stream = context->default_stream;
    bool valid = handle_is(*stream, STREAM) && (*stream)->context == context;
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

__attribute__((noinline)) CUresult await_ticket(CUstream stream, uint32_t ticket) {
    may_block();
    int64_t start = now_ns();
    for (uint32_t seen; (int32_t)(ticket - (seen = stream->finished)) > 0;) {
        if (stream->context->fault) break;
        if (now_ns() - start < POLITE_NS || any_stream_computes())
            futex_sleep(&stream->finished, seen, PAUSE_NS);
    }
    return stream->context->fault;
}

CUresult drain_context(CUcontext context) {
    for (CUstream stream = context->streams; stream; stream = stream->next)
        TRY(await_ticket(stream, stream->submitted));
    return CUDA_SUCCESS;
}

API CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    CUcontext context;
    TRY(current_context(&context));
    if (!stream || flags > CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
    lock_shared();
    *stream = create_stream(context, flags == CU_STREAM_NON_BLOCKING);
    unlock_shared();
    return CUDA_SUCCESS;
}

API CUresult cuStreamDestroy(CUstream stream) {
    TRY(check_initialised());
    if (!handle_close(stream, STREAM)) return CUDA_ERROR_INVALID_HANDLE;
    close_queue(stream);
    return CUDA_SUCCESS;
}

// A stream may be watched from any thread. Only the default stream needs a current context.
static CUresult find_stream(CUstream *stream) {
    TRY(check_initialised());
    if (*stream) return handle_is(*stream, STREAM) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    CUcontext context;
    TRY(current_context(&context));
    return resolve_stream(context, stream);
}

API CUresult cuStreamQuery(CUstream stream) {
    TRY(find_stream(&stream));
    bool idle = stream->finished == stream->submitted;
    TRY((CUresult)stream->context->fault);
    return idle ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

API CUresult cuStreamSynchronize(CUstream stream) {
    TRY(find_stream(&stream));
    return await_ticket(stream, stream->submitted);
}
