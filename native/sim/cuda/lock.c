// The cause of the hang: one read-write lock for all devices of a process, whose writer waits for
// a GPU to drain. Launches and copies are readers. Loads, allocations and frees are writers.
#include "cuda/driver.h"

// On the heap, where the real one is, so that no symbol or section gives it away.
static pthread_rwlock_t *driver_lock;

void create_driver_lock(void) {
    driver_lock = allocate(sizeof *driver_lock);
    pthread_rwlock_init(driver_lock, NULL);
}

void lock_shared(void) {
    may_block();
    pthread_rwlock_rdlock(driver_lock);
}

void unlock_shared(void) { pthread_rwlock_unlock(driver_lock); }

// One routine both waits for the lock and polls under it, as in the reported stacks.
__attribute__((noinline)) CUresult change_mappings(CUcontext context) {
    may_block();
    pthread_rwlock_wrlock(driver_lock);
    CUresult status = settings.fixed ? context->fault : drain_context(context);
    pthread_rwlock_unlock(driver_lock);
    return status;
}

__attribute__((noinline)) CUresult load_module(CUcontext context, struct module *module) {
    uint64_t bit = UINT64_C(1) << context->device;
    if (module->loaded & bit) return CUDA_SUCCESS;
    TRY(change_mappings(context));
    module->loaded |= bit;
    return CUDA_SUCCESS;
}
