#include "common.cuh"

// Each row becomes its softmax.
extern "C" __global__ void softmax(bf16 *x, int rows, int columns) {
    FOR_EACH(r, rows) {
        bf16 *row = x + r * columns;
        float top = widen(row[0]), sum = 0;
        for (int c = 1; c < columns; c++) top = fmaxf(top, widen(row[c]));
        for (int c = 0; c < columns; c++) sum += expf(widen(row[c]) - top);
        for (int c = 0; c < columns; c++) row[c] = narrow(expf(widen(row[c]) - top) / sum);
    }
}
