"""The C library's frames, known by their module or, where a paste names none, by their function."""

import re

from hangdog.model.threads import Frame

_MODULES = ("libc.so", "libc-2", "libpthread", "libdl", "librt", "ld-", "linux-vdso", "[vdso")
# With libc's debug info, gdb names no library.
_FUNCTIONS = (
    *("pthread_", "futex", "lll_", "L_lock", "new_sem_", "sem_", "do_futex", "libc_", "vdso_"),
    *("clock_", "gettimeofday", "sched_yield", "nanosleep", "usleep", "syscall", "internal_sys"),
    *("poll", "ppoll", "epoll_", "select", "ioctl", "start_thread", "clone", "IO_", "dl_"),
    *("dlopen", "dlsym", "dlclose", "dlerror_", "tls_get_addr", "cxa_thread_atexit_impl"),
)
_WHOLE_NAMES = frozenset({"wait4", "waitpid", "waitid", "flock", "malloc", "free", "int_free"})

# glibc's calls by family. Each name has aliases, such as ___pthread_mutex_lock, and the functions
# under them have names only where the library has a symbol table.
_FAMILIES = (
    r"pthread_(?:(?P<mutex>mutex)|(?P<rwlock>rwlock)|(?P<condvar>cond)|(?P<barrier>barrier)"
    r"|(?P<once>once))|(?P<semaphore>sem_(?:timed|clock)?wait)|(?P<request>_suspend|_listio)"
    r"|(?P<malloc>[mcv]alloc|realloc|memalign|aligned_alloc|mallinfo|mallopt|arena|free$)"
    r"|(?P<stdio>_IO_|printf|scanf|lockfile|^f?puts|^f?[gp][eu]tw?[cs]|^f(?:write|read|flush))"
)


def plain_name(frame: Frame) -> str:
    """`__GI___pthread_mutex_lock` is `pthread_mutex_lock`."""
    return (frame.function or "").lstrip("_").removeprefix("GI_").lstrip("_")


def is_system(frame: Frame) -> bool:
    if frame.module:
        return frame.module.startswith(_MODULES)
    name = plain_name(frame)
    return not name or name.startswith(_FUNCTIONS) or name in _WHOLE_NAMES


def family_of(frame: Frame) -> str | None:
    match = re.search(_FAMILIES, frame.function or "")
    return match.lastgroup if match else None
