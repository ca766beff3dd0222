"""Every number and struct layout that the decoders rely on, for x86-64 Linux."""

from struct import Struct

# Linux 6.1, arch/x86/entry/syscalls/syscall_64.tbl
SYS_PAUSE = 34
SYS_WAIT4 = 61
SYS_FCNTL = 72
SYS_FLOCK = 73
SYS_FUTEX = 202
SYS_RESTART = 219
SYS_WAITID = 247

# Linux 6.1, include/uapi/linux/futex.h
FUTEX_WAIT = 0
FUTEX_LOCK_PI = 6
FUTEX_WAIT_BITSET = 9
FUTEX_WAIT_REQUEUE_PI = 11
FUTEX_LOCK_PI2 = 13
FUTEX_PRIVATE = 128
FUTEX_CLOCK_REALTIME = 256
FUTEX_WAITERS = 0x80000000
FUTEX_TID_MASK = 0x3FFFFFFF

# Linux 6.1, include/linux/threads.h
PID_MAX_LIMIT = 4 * 1024 * 1024

WORD = Struct("<I")
POINTER = Struct("<Q")

# glibc 2.36, sysdeps/x86/nptl/bits/struct_mutex.h; the same from 2.17 to 2.39.
# __lock, __count, __owner, __nusers, __kind
MUTEX = Struct("<IIIII")
# glibc 2.36, sysdeps/nptl/pthreadP.h: the bits of __kind, and of a priority ceiling in __lock.
MUTEX_ROBUST = 16
MUTEX_INHERIT = 32
MUTEX_PROTECT = 64
MUTEX_SHARED = 128
MUTEX_KINDS = 3 | MUTEX_ROBUST | MUTEX_INHERIT | MUTEX_PROTECT | MUTEX_SHARED | 256 | 512
MUTEX_CEILING = 0xFFF80000

# glibc 2.36, sysdeps/x86/nptl/bits/struct_rwlock.h; the same from 2.25 to 2.39.
# __readers, __writers, __wrphase_futex, __writers_futex, __pad3, __pad4, __cur_writer, __shared
# glibc 2.17, nptl/sysdeps/unix/sysv/linux/x86/bits/pthreadtypes.h, has in the same places
# __lock, __nr_readers, __readers_wakeup, __writer_wakeup, __nr_readers_queued,
# __nr_writers_queued, __writer, __shared
RWLOCK = Struct("<IIIIIIII")
RWLOCK_READERS_SLEEP = 8
RWLOCK_WRITERS_SLEEP = 12
# glibc 2.36, sysdeps/nptl/pthreadP.h: the bits of __readers.
RWLOCK_WRITE_PHASE = 1
RWLOCK_WRITE_LOCKED = 2
RWLOCK_READERS_WAITING = 4
RWLOCK_READER_SHIFT = 3
