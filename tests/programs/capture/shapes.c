// One sleeping thread for each shape of stack. Link with -rdynamic, so that stripping leaves names.

#include "ready.h"

#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>

static volatile int size = 700, forever = 1;

FRAME void inner(void) {
    while (forever) pause();
}
FRAME void middle(void) {
    inner();
    NO_TAIL_CALL();
}
FRAME void outer(void) {
    middle();
    NO_TAIL_CALL();
}

FRAME void use(void *memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

// Leaves a chain of return addresses where the next call's unused locals will lie.
FRAME void litter(int depth) {
    if (depth) litter(depth - 1);
    NO_TAIL_CALL();
}
FRAME void with_locals(void) {
    char unused[900];
    use(unused);
    inner();
    use(unused);
}
FRAME void with_alloca(void) {
    use(alloca(size));
    inner();
    NO_TAIL_CALL();
}
FRAME __attribute__((naked)) void jumps_away(void) { __asm__("jmp with_alloca@PLT"); }
FRAME void littered_tail_call(void) {
    litter(80);
    jumps_away();
    NO_TAIL_CALL();
}
FRAME void littered_locals(void) {
    litter(80);
    with_locals();
    NO_TAIL_CALL();
}
FRAME void littered_alloca(void) {
    litter(80);
    with_alloca();
    NO_TAIL_CALL();
}

// gcc describes this frame with DWARF expressions, which the inner frame gives a register for.
FRAME void realigned(void) {
    char aligned[64] __attribute__((aligned(64)));
    use(aligned);
    use(alloca(size));
    with_alloca();
    use(aligned);
}

FRAME void handler(int number) {
    inner();
    NO_TAIL_CALL();
}
// Its first instruction faults, so the address in the signal frame is no return address.
FRAME __attribute__((naked)) void faulting(void) { __asm__("ud2"); }
FRAME void interrupted(void) {
    faulting();
    NO_TAIL_CALL();
}
FRAME void on_other_stack(void) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17}, NULL);
    interrupted();
    NO_TAIL_CALL();
}

FRAME __attribute__((noreturn)) void never_returns(void) {
    for (;;) pause();
}
// The return address of its last call lies past its end.
FRAME void ends_in_call(void) { never_returns(); }

FRAME static void nameless(void) {
    inner();
    NO_TAIL_CALL();
}

// A C++ method as the linker sees it, under a C function whose name is also a mangled type.
FRAME void take(void) __asm__("_ZN6engine5QueueIiE4takeERKi");
FRAME void take(void) {
    inner();
    NO_TAIL_CALL();
}
FRAME void f(void) {
    take();
    NO_TAIL_CALL();
}

FRAME void recurse(int depth) {
    depth ? recurse(depth - 1) : inner();
    NO_TAIL_CALL();
}
FRAME void deep(void) { recurse(3000); }

FRAME void corrupt(void) {
    ((volatile long *)__builtin_dwarf_cfa())[-1] = 0x5ec2e75ec2e7;
    inner();
    NO_TAIL_CALL();
}

// Code made at run time, with a frame pointer and no unwind rules.
FRAME void calls_generated(void) {
    const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";  // push rbp; mov rbp, rsp; call rdi
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memcpy(page, code, sizeof code), 4096, PROT_READ | PROT_EXEC);
    ((void (*)(void (*)(void)))page)(with_alloca);
    NO_TAIL_CALL();
}

void shapes(void) {
    sigaction(SIGILL, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    start_sleeping("plain", outer);
    start_sleeping("twin", outer);
    start_sleeping("locals", littered_locals);
    start_sleeping("alloca", littered_alloca);
    start_sleeping("tail call", littered_tail_call);
    start_sleeping("realigned", realigned);
    start_sleeping("signal", interrupted);
    start_sleeping("sigaltstack", on_other_stack);
    start_sleeping("noreturn", ends_in_call);
    start_sleeping("nameless", nameless);
    start_sleeping("mangled", f);
    start_sleeping("deep", deep);
    start_sleeping("corrupt", corrupt);
    start_sleeping("generated", calls_generated);
    start_sleeping("a) R (\x1b[2J\n\xff", outer);
    ready();
    inner();
}

int main(void) { shapes(); }
