// The kernels of native/kernels, mirrored on the CPU. Each covers its data with any grid, so the
// grid plays no part here.
#include "cuda/kernels.h"

#include <math.h>
#include <string.h>

#include "common/bf16.h"

// A parameter of type int that counts something.
static size_t count_of(uint64_t parameter) {
    return (int32_t)parameter > 0 ? (size_t)(int32_t)parameter : 0;
}

static bf16 *values(uint64_t address, size_t count) {
    return count ? kernel_span(address, count * sizeof(bf16)) : NULL;
}

static void add_bias(const void *arguments) {
    const uint64_t *p = arguments;
    size_t rows = count_of(p[2]), columns = count_of(p[3]);
    bf16 *x = values(p[0], rows * columns), *bias = values(p[1], columns);
    if (!x || !bias) return;
    for (size_t r = 0; r < rows; r++, x += columns)
        for (size_t c = 0; c < columns; c++) x[c] = narrow(widen(x[c]) + widen(bias[c]));
}

static void add_norm(const void *arguments) {
    const uint64_t *p = arguments;
    size_t rows = count_of(p[2]), columns = count_of(p[3]);
    bf16 *x = values(p[0], rows * columns), *update = values(p[1], rows * columns);
    if (!x || !update) return;
    for (size_t r = 0; r < rows; r++, x += columns, update += columns) {
        float squares = 0;
        for (size_t c = 0; c < columns; c++) {
            float sum = widen(x[c]) + widen(update[c]);
            squares += sum * sum;
        }
        float scale = 1.0f / sqrtf(squares / columns + 1e-6f);
        for (size_t c = 0; c < columns; c++)
            x[c] = narrow((widen(x[c]) + widen(update[c])) * scale);
    }
}

static void silu(const void *arguments) {
    const uint64_t *p = arguments;
    size_t count = count_of(p[1]);
    bf16 *x = values(p[0], count);
    if (!x) return;
    for (size_t i = 0; i < count; i++) x[i] = narrow(widen(x[i]) / (1.0f + expf(-widen(x[i]))));
}

static void softmax(const void *arguments) {
    const uint64_t *p = arguments;
    size_t rows = count_of(p[1]), columns = count_of(p[2]);
    bf16 *x = values(p[0], rows * columns);
    if (!x) return;
    for (size_t r = 0; r < rows; r++, x += columns) {
        float top = widen(x[0]), sum = 0;
        for (size_t c = 1; c < columns; c++) top = fmaxf(top, widen(x[c]));
        for (size_t c = 0; c < columns; c++) sum += expf(widen(x[c]) - top);
        for (size_t c = 0; c < columns; c++) x[c] = narrow(expf(widen(x[c]) - top) / sum);
    }
}

static void store(const uint64_t *address, int value) {
    int *out = kernel_span(*address, sizeof *out);
    if (out) *out = value;
}

static void pair_first(const void *arguments) { store(arguments, 1); }

static void pair_second(const void *arguments) { store(arguments, 2); }

// Why the allreduce kernel ended.
enum ending { PEERS = 1, ABORT = 2, LIMIT = 3 };

// The host sets the abort flag with a plain store, which wakes nobody.
#define ABORT_POLL_NS (5 * MILLISECOND)

static enum ending await_peers(_Atomic uint32_t *aborted, _Atomic uint32_t *arrived, size_t ranks,
                               uint32_t sequence, uint64_t limit_ns) {
    int64_t start = now_ns();
    for (size_t peer = 0; !*aborted;) {
        uint32_t seen = 0;
        while (peer < ranks && (seen = arrived[peer]) >= sequence) peer++;
        if (peer == ranks) return PEERS;
        if ((uint64_t)(now_ns() - start) > limit_ns) return LIMIT;
        futex_sleep(&arrived[peer], seen, ABORT_POLL_NS);
    }
    return ABORT;
}

static void allreduce(const void *arguments) {
    const uint64_t *p = arguments;
    size_t count = count_of(p[3]), rank = count_of(p[4]), ranks = count_of(p[5]);
    uint32_t sequence = (uint32_t)p[6];
    if (rank >= ranks) {
        fault_context(kernel_context());
        return;
    }
    bf16 *data = values(p[0], count), *staging = values(p[1], 2 * ranks * count);
    _Atomic uint32_t *aborted = kernel_span(p[2], (1 + 2 * ranks) * sizeof *aborted);
    if (!aborted) return;
    _Atomic uint32_t *arrived = aborted + 1, *ended = arrived + ranks;

    size_t half = sequence % 2 * ranks * count;
    for (size_t i = 0; i < count; i++) staging[half + rank * count + i] = data[i];
    arrived[rank] = sequence;
    futex_wake(&arrived[rank]);
    kernel_spins(true);
    enum ending why = await_peers(aborted, arrived, ranks, sequence, p[7]);
    kernel_spins(false);
    if (why > ended[rank]) ended[rank] = why;
    if (why == LIMIT) *aborted = 1;
    if (why != PEERS) return;
    for (size_t i = 0; i < count; i++) {
        float sum = 0;
        for (size_t peer = 0; peer < ranks; peer++) sum += widen(staging[half + peer * count + i]);
        data[i] = narrow(sum);
    }
}

static const struct mirror mirrors[] = {
    {"add_bias", "8844", add_bias},       {"add_norm", "8844", add_norm},
    {"allreduce", "88844448", allreduce}, {"pair_first", "8", pair_first},
    {"pair_second", "8", pair_second},    {"silu", "84", silu},
    {"softmax", "844", softmax},
};

const struct mirror *find_mirror(const char *name) {
    for (size_t i = 0; i < LENGTH(mirrors); i++)
        if (strcmp(mirrors[i].name, name) == 0) return &mirrors[i];
    return NULL;
}
