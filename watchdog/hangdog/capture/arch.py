"""Everything that depends on the processor: one table for each architecture that we can read."""

import os
import re
from collections.abc import Callable

from hangdog.errors import HangdogError


class X86_64:
    machine = "x86_64"
    elf_machine = 62

    # DWARF register numbers, from the System V AMD64 ABI, "DWARF Register Number Mapping".
    fp = 6
    sp = 7
    pc = 16
    callee_saved = (3, 6, 12, 13, 14, 15)
    syscall_arguments = (5, 4, 1, 10, 8, 9)
    syscall_result = 0

    # For each DWARF number, its index in `user_regs_struct` (Linux 6.1, asm/user_64.h).
    user_registers = (10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16)
    user_register_count = 27
    user_syscall_number = 15  # orig_rax

    # `struct elf_prstatus` and `struct elf_prpsinfo` (Linux 6.1, linux/elfcore.h).
    prstatus_tid = 32
    prstatus_registers = 112
    prpsinfo_pid = 24
    prpsinfo_name = 40

    # glibc's `struct pthread` (nptl/descr.h), the same from 2.17 to 2.39.
    pthread_self = 0x10
    pthread_tid = 0x2D0

    # EINTR, ENOSYS (no result yet) and the ERESTART codes of linux/errno.h.
    interrupted_results = (4, 38, 512, 513, 514, 516)
    memfd_create = 319

    plt_stub = rb"(?s)(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)"  # endbr64; bnd jmp [rip+n]

    # The calls that a thread can sleep in (Linux 6.1, syscall_64.tbl).
    syscalls = """
        0 read 1 write 2 open 3 close 4 stat 5 fstat 6 lstat 7 poll 9 mmap 10 mprotect 11 munmap
        16 ioctl 17 pread64 18 pwrite64 19 readv 20 writev 21 access 23 select 24 sched_yield
        26 msync 28 madvise 34 pause 35 nanosleep 40 sendfile 42 connect 43 accept 44 sendto
        45 recvfrom 46 sendmsg 47 recvmsg 56 clone 57 fork 58 vfork 59 execve 60 exit 61 wait4
        65 semop 69 msgsnd 70 msgrcv 72 fcntl 73 flock 74 fsync 75 fdatasync 77 ftruncate 82 rename
        83 mkdir 87 unlink 89 readlink 128 rt_sigtimedwait 130 rt_sigsuspend 137 statfs 149 mlock
        162 sync 202 futex 208 io_getevents 217 getdents64 219 restart_syscall 220 semtimedop
        230 clock_nanosleep 231 exit_group 232 epoll_wait 242 mq_timedsend 243 mq_timedreceive
        247 waitid 257 openat 262 newfstatat 270 pselect6 271 ppoll 275 splice 281 epoll_pwait
        285 fallocate 288 accept4 295 preadv 296 pwritev 299 recvmmsg 307 sendmmsg 318 getrandom
        326 copy_file_range 332 statx 333 io_pgetevents 426 io_uring_enter 435 clone3
        441 epoll_pwait2 449 futex_waitv 455 futex_wait
    """


ARCH = X86_64
PAGE = 4096
USE_GDB = "Try: gdb -p PID -batch -ex 'thread apply all bt' | hangdog analyze -"

_words = ARCH.syscalls.split()
SYSCALL_NAMES = dict(zip(map(int, _words[::2]), _words[1::2], strict=True))


def whole_words(data: bytes) -> list[int]:
    """The eight-byte words of memory that a short read may have cut anywhere."""
    return memoryview(data[: len(data) & ~7]).cast("Q").tolist()


def plt_slot(read: Callable[[int, int], bytes], address: int) -> int | None:
    """The GOT slot through which the code at `address` jumps, if it is a stub of a PLT."""
    stub = re.match(ARCH.plt_stub, read(address, 11))
    return address + stub.end() + int.from_bytes(stub[1], "little", signed=True) if stub else None


def require_supported() -> None:
    system = os.uname()
    if (system.sysname, system.machine) != ("Linux", ARCH.machine):
        raise HangdogError(
            f"processes can be read only on Linux {ARCH.machine}, "
            f"and this is {system.sysname} {system.machine}",
            USE_GDB,
        )
