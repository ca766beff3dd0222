// Device and pinned memory, and the check of every address against them.
#include <stdlib.h>
#include <string.h>

#include "cuda/driver.h"

// Device addresses are not canonical, so the host faults on them. None is given out twice, and
// a gap follows each block: a stale or overrunning pointer never lands in another block.
#define FIRST_ADDRESS (UINT64_C(1) << 60)
#define ALIGNMENT 512

struct block {
    struct block *next;
    CUdeviceptr address;
    size_t bytes;
    char *host;
    CUcontext owner;
    bool pinned;
    uint64_t last_user;  // once freed, the last serial that may still use it
};

#define NOT_FREED UINT64_MAX

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct block *blocks;
static CUdeviceptr next_address = FIRST_ADDRESS;

// Copies out the block that holds a range, as work with this serial sees memory.
static bool find(CUdeviceptr address, size_t bytes, uint64_t serial, struct block *found) {
    pthread_mutex_lock(&mutex);
    struct block *block = blocks;
    while (block && (address - block->address >= block->bytes || serial > block->last_user))
        block = block->next;
    if (block) *found = *block;
    pthread_mutex_unlock(&mutex);
    return block && bytes <= found->bytes - (address - found->address);
}

void *host_span(CUdeviceptr address, size_t bytes) {
    struct block block;
    return find(address, bytes, NOT_FREED, &block) ? block.host + (address - block.address) : NULL;
}

void *kernel_span(CUdeviceptr address, size_t bytes) {
    struct block block;
    CUcontext context = kernel_context();
    if (context->fault) return NULL;
    if (find(address, bytes, kernel_serial(), &block) && (block.pinned || block.owner == context))
        return block.host + (address - block.address);
    complain("a kernel on device %d used %zu bytes at %#llx, which are not that device's",
             context->device, bytes, address);
    fault_context(context);
    return NULL;
}

static CUresult create_block(size_t bytes, bool pinned, CUdeviceptr *address) {
    struct block block = {.bytes = bytes, .pinned = pinned, .last_user = NOT_FREED};
    TRY(current_context(&block.owner));
    if (!bytes) return CUDA_ERROR_INVALID_VALUE;
    TRY(change_mappings(block.owner));
    size_t room = pinned ? GPU_MEMORY : GPU_MEMORY - block.owner->activity->memory_bytes;
    if (bytes > room || posix_memalign((void **)&block.host, ALIGNMENT, bytes) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memset(block.host, 0xff, bytes);  // NaNs: a result that reads unset memory shows it
    if (!pinned) block.owner->activity->memory_bytes += bytes;

    pthread_mutex_lock(&mutex);
    *address = block.address = pinned ? (uintptr_t)block.host : next_address;
    next_address += (bytes / ALIGNMENT + 2) * ALIGNMENT;
    block.next = blocks;
    blocks = duplicate(&block, sizeof block);
    pthread_mutex_unlock(&mutex);
    return CUDA_SUCCESS;
}

// Work that was queued before a free may still run after it, when frees do not wait.
static void retire(CUdeviceptr address) {
    uint64_t oldest = oldest_unfinished_serial();
    pthread_mutex_lock(&mutex);
    for (struct block **link = &blocks, *block; (block = *link);) {
        if (block->address == address && block->last_user == NOT_FREED) {
            block->last_user = latest_serial();
            if (!block->pinned) block->owner->activity->memory_bytes -= block->bytes;
        }
        if (block->last_user < oldest) {
            *link = block->next;
            free(block->host);
            free(block);
        } else {
            link = &block->next;
        }
    }
    pthread_mutex_unlock(&mutex);
}

static CUresult free_block(CUdeviceptr address, bool pinned) {
    CUcontext context;
    struct block block;
    TRY(current_context(&context));
    if (!find(address, 0, NOT_FREED, &block) || block.address != address || block.pinned != pinned)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(change_mappings(block.owner));
    retire(address);
    return CUDA_SUCCESS;
}

API CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    return address ? create_block(bytes, false, address) : CUDA_ERROR_INVALID_VALUE;
}

API CUresult cuMemHostAlloc(void **host, size_t bytes, unsigned flags) {
    unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    if (!host || flags & ~known) return CUDA_ERROR_INVALID_VALUE;
    CUdeviceptr address;
    TRY(create_block(bytes, true, &address));
    *host = (void *)(uintptr_t)address;
    return CUDA_SUCCESS;
}

API CUresult cuMemFree(CUdeviceptr address) { return free_block(address, false); }

API CUresult cuMemFreeHost(void *host) { return free_block((uintptr_t)host, true); }

// With unified addressing, pinned memory has one address on the host and on every device.
API CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *host, unsigned flags) {
    CUcontext context;
    TRY(current_context(&context));
    if (!address || !host || flags || host_span((uintptr_t)host, 1) != host)
        return CUDA_ERROR_INVALID_VALUE;
    *address = (uintptr_t)host;
    return CUDA_SUCCESS;
}

API CUresult cuMemGetInfo(size_t *available, size_t *total) {
    CUcontext context;
    TRY(current_context(&context));
    if (available) *available = GPU_MEMORY - context->activity->memory_bytes;
    if (total) *total = GPU_MEMORY;
    return CUDA_SUCCESS;
}
