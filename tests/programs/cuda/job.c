// A job with one process for each GPU:  job MODE RANKS ODD_RANK
//
// It starts its ranks as children, with RANK, LOCAL_RANK and WORLD_SIZE set. After one good
// iteration, MODE decides what happens:
//
//   healthy   all go on
//   skip      the odd rank leaves out a collective and waits for its next request
//   compile   the odd rank waits for a C compiler, which has a great deal to do
//   mismatch  the odd rank reduces half as many values as its peers
//   endless   every rank waits for a kernel that does not end
//
// Prints "rank R pid P" for each rank, then "ready" once that state is reached.
#define _GNU_SOURCE
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "rank.h"

// What a rank inherits: a file with NCCL's id, and a pipe on which it reports.
enum { ID_FILE = 100, REPORTS };

static const char *mode;
static int ranks, odd_rank;

static int mode_is(const char *name) { return strcmp(mode, name) == 0; }

static void report(void) { CHECK(write(REPORTS, "", 1) != 1); }

// Macros that double 40 times and come to nothing: all work, and little memory.
static void compile_kernel(void) {
    CHECK(setrlimit(RLIMIT_CPU, &(struct rlimit){LIMIT_SECONDS, LIMIT_SECONDS}));
    CHECK(setrlimit(RLIMIT_DATA, &(struct rlimit){1 << 30, 1 << 30}));
    FILE *source = popen("exec cc -O2 -ftrack-macro-expansion=0 -x c -S -o /dev/null -", "w");
    CHECK(!source);
    fputs("#define STEP0\n", source);
    for (int i = 1; i <= 40; i++)
        fprintf(source, "#define STEP%d STEP%d STEP%d\n", i, i - 1, i - 1);
    fputs("#if STEP40 1\nvoid kernel(void) {}\n#endif\n", source);
    report();
    CHECK(pclose(source));
}

// The one-GPU allreduce kernel, waiting for a peer that does not exist.
static void launch_endless_kernel(struct rank *rank) {
    void *flags;
    CHECK(cuMemHostAlloc(&flags, 64, CU_MEMHOSTALLOC_DEVICEMAP));
    memset(flags, 0, 64);
    int count = 1, first = 0, two = 2;
    unsigned sequence = 1;
    unsigned long long limit_ns = LIMIT_SECONDS * 1000 * MILLISECOND;
    void *parameters[] = {&rank->hidden, &rank->scratch, &flags,    &count,
                          &first,        &two,           &sequence, &limit_ns};
    CUfunction kernel = find_kernel("allreduce");
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, rank->stream, parameters, NULL));
}

static void iterate(struct rank *rank, size_t count) {
    project(rank);
    reduce(rank, count);
    expect(rank, SIDE * ranks);
}

static void run_rank(int index) {
    struct rank rank;
    ncclUniqueId id;
    CHECK(pread(ID_FILE, &id, sizeof id, 0) != sizeof id);
    open_rank(&rank, index, ranks);
    CHECK(ncclCommInitRank(&rank.comm, ranks, id, index));
    iterate(&rank, COUNT);

    int is_odd = index == odd_rank;
    if (is_odd && mode_is("compile")) compile_kernel();
    if (mode_is("endless")) launch_endless_kernel(&rank);
    report();
    if (is_odd && mode_is("skip")) pause();
    for (;; usleep(5000)) iterate(&rank, is_odd && mode_is("mismatch") ? COUNT / 2 : COUNT);
}

static void set_number(const char *name, int value) {
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    setenv(name, text, 1);
}

static pid_t start_rank(int index, char **argv) {
    pid_t pid = fork();
    CHECK(pid < 0);
    if (pid) return pid;
    set_number("RANK", index);
    set_number("LOCAL_RANK", index);
    set_number("WORLD_SIZE", ranks);
    execv(argv[0], argv);
    _exit(127);
}

static int waits_for_gpu(int index) {
    if (mode_is("healthy")) return 0;
    return index != odd_rank || mode_is("mismatch") || mode_is("endless");
}

static void run_launcher(char **argv) {
    ncclUniqueId id;
    int reports[2];
    CHECK(ncclGetUniqueId(&id));
    CHECK(dup2(memfd_create("id", MFD_CLOEXEC), ID_FILE) < 0);
    CHECK(write(ID_FILE, &id, sizeof id) != sizeof id);
    CHECK(pipe(reports) || dup2(reports[1], REPORTS) < 0 || close(reports[1]));

    pid_t pids[MAX_RANKS];
    for (int i = 0; i < ranks; i++) pids[i] = start_rank(i, argv);
    close(REPORTS);
    for (int i = 0; i < ranks; i++) {
        char byte;
        CHECK(read(reports[0], &byte, 1) != 1);
    }
    for (int i = 0; i < ranks; i++) {
        clockid_t cpu_clock;
        CHECK(clock_getcpuclockid(pids[i], &cpu_clock));
        if (waits_for_gpu(i)) await_polling(cpu_clock);
        printf("rank %d pid %d\n", i, pids[i]);
    }
    announce_ready();
    while (wait(NULL) > 0) continue;
}

int main(int argc, char **argv) {
    alarm(LIMIT_SECONDS);
    CHECK(argc != 4 || (ranks = atoi(argv[2])) < 2 || ranks > MAX_RANKS);
    mode = argv[1];
    odd_rank = atoi(argv[3]);
    const char *rank = getenv("RANK");
    if (rank)
        run_rank(atoi(rank));
    else
        run_launcher(argv);
    return 0;
}
