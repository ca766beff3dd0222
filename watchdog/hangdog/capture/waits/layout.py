"""The layout of each lock on x86-64 Linux, with its source. Registers are in capture/arch.py."""

from struct import Struct

# Linux 6.1, include/uapi/linux/futex.h
FUTEX_WAIT = 0
FUTEX_LOCK_PI = 6
FUTEX_WAIT_BITSET = 9
FUTEX_WAIT_REQUEUE_PI = 11
FUTEX_LOCK_PI2 = 13
FUTEX_PRIVATE = 128
FUTEX_CLOCK_REALTIME = 256
FUTEX_BITSET_MATCH_ANY = 0xFFFFFFFF
FUTEX_WAITERS = 0x80000000
FUTEX_TID_MASK = 0x3FFFFFFF

# Linux 6.1, include/linux/threads.h
PID_MAX_LIMIT = 4 * 1024 * 1024

INT_MASK = 0xFFFFFFFF  # of a register that carries an int
WORD = Struct("<I")
POINTER = Struct("<Q")

# glibc 2.36, sysdeps/x86/nptl/bits/struct_mutex.h; the same from 2.17 to 2.41.
# __lock, __count, __owner, __nusers, __kind
MUTEX = Struct("<IIIII")
# glibc 2.36, sysdeps/nptl/pthreadP.h: the bits of __kind, and of a priority ceiling in __lock.
MUTEX_ROBUST = 16
MUTEX_INHERIT = 32
MUTEX_PROTECT = 64
MUTEX_SHARED = 128
MUTEX_KINDS = 3 | MUTEX_ROBUST | MUTEX_INHERIT | MUTEX_PROTECT | MUTEX_SHARED | 256 | 512
# nptl/pthread_mutex_unlock.c lets another thread unlock only these kinds: plain and adaptive.
MUTEX_UNCHECKED = (0, 3)
MUTEX_KIND_MASK = 127
MUTEX_CEILING = 0xFFF80000

# glibc 2.36, sysdeps/x86/nptl/bits/struct_rwlock.h; the same from 2.25 to 2.41.
# __readers, __writers, __wrphase_futex, __writers_futex, __pad3, __pad4, __cur_writer, __shared
# glibc 2.17, nptl/sysdeps/unix/sysv/linux/x86/bits/pthreadtypes.h, has in the same places
# __lock, __nr_readers, __readers_wakeup, __writer_wakeup, __nr_readers_queued,
# __nr_writers_queued, __writer, __shared
RWLOCK = Struct("<IIIIIIII")
RWLOCK_READERS_SLEEP = 8
RWLOCK_WRITERS_SLEEP = 12
# glibc 2.36, sysdeps/nptl/pthreadP.h: the bits of __readers.
RWLOCK_WRITE_PHASE = 1
RWLOCK_READERS_WAITING = 4
RWLOCK_READER_SHIFT = 3

# glibc 2.36, sysdeps/nptl/stdio-lock.h: lock, cnt, owner (a pthread_t)
STDIO_LOCK = Struct("<IIQ")

# glibc 2.36, sysdeps/nptl/internaltypes.h: value, nwaiters, private.
# glibc 2.17, nptl/sysdeps/unix/sysv/linux/internaltypes.h: value, private, nwaiters.
SEMAPHORE = Struct("<III")

# glibc 2.36, sysdeps/nptl/pthreadP.h: the state in the low bits of a pthread_once_t.
ONCE_STATE = 3
ONCE_IN_PROGRESS = 1

# Where in a pthread_cond_t its waiters sleep. glibc 2.36 and 2.41, which dropped __g_refs,
# sysdeps/nptl/bits/thread-shared-types.h (__g_signals[2]); glibc 2.17,
# nptl/sysdeps/unix/sysv/linux/x86/bits/pthreadtypes.h (__futex).
CONDVAR_SLEEPS = (40, 44, 32, 36, 4)
CONDVAR_SIZE = 48

# GCC 12, libstdc++-v3/libsupc++/guard.cc: a guard with its pending and waiting bytes set.
GUARD_CONTENDED = 0x10100

# CPython 3.12, Include/internal/pycore_gil.h; the same from 3.10 to 3.13.
# interval, last_holder, locked, switch_number; a condition variable and a mutex come next.
GIL = Struct("<QQi4xQ")
# CPython 3.10 to 3.13, Include/cpython/pystate.h: thread_id moves within these first bytes.
THREAD_STATE_HEAD = 192
# CPython 3.12, Modules/_threadmodule.c; the same from 3.10 to 3.13.
# After the object's header: rlock_lock, rlock_owner (a pthread_t), rlock_count
PYTHON_RLOCK = Struct("<16xQQQ")

# Linux 6.1, include/uapi/asm-generic/fcntl.h
LOCK_SH = 1
F_RDLCK = 0
F_SETLKW = 7
F_OFD_SETLKW = 38
FILE_LOCK = Struct("<hh4xqq")  # l_type, l_whence, l_start, l_len

# Linux 6.1, include/uapi/linux/time_types.h and wait.h; include/linux/sched.h
TIMESPEC = Struct("<qq")
P_PID = 1
PF_FORKNOEXEC = 0x40

# Linux 6.1, Documentation/x86/x86_64/mm.rst: user space, less the page at zero.
LOWEST_ADDRESS = 4096
HIGHEST_ADDRESS = 1 << 56
