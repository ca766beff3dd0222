#include "common.cuh"

// The residual connection: each row of x becomes x + update, divided by its root mean square.
extern "C" __global__ void add_norm(bf16 *x, const bf16 *update, int rows, int columns) {
    FOR_EACH(r, rows) {
        int first = r * columns, end = first + columns;
        float squares = 0;
        for (int i = first; i < end; i++) {
            float sum = widen(x[i]) + widen(update[i]);
            squares += sum * sum;
        }
        float scale = 1.0f / sqrtf(squares / columns + 1e-6f);
        for (int i = first; i < end; i++) x[i] = narrow((widen(x[i]) + widen(update[i])) * scale);
    }
}
