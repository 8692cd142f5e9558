/* Reading columns of any type and stride. */
#ifndef FLR_READ_H
#define FLR_READ_H

#include "kernels.h"
#include "vector.h"

#define CONVERT(type, step)                                   \
    for (ptrdiff_t i = 0; i < n; i++) {                       \
        type value;                                           \
        memcpy(&value, from + i * (step), sizeof value);      \
        scratch[i] = (double)value;                           \
    }
/* The first branch has a constant step, so it vectorises. */
#define CONVERT_ANY_STRIDE(type)                              \
    if (stride == sizeof(type)) CONVERT(type, sizeof(type))   \
    else CONVERT(type, stride)                                \
    break;

static const double *read_column(const flr_column *column, ptrdiff_t start, ptrdiff_t n,
                               double *restrict scratch) {
    const ptrdiff_t stride = column->stride;
    const char *from = column->data + start * stride;
    switch (column->type) {
    case FLR_F64:
        if (stride == sizeof(double) && (uintptr_t)from % sizeof(double) == 0) return (const double *)from;
        CONVERT_ANY_STRIDE(double)
    case FLR_F32: CONVERT_ANY_STRIDE(float)
    case FLR_I64: CONVERT_ANY_STRIDE(int64_t)
    case FLR_I32: CONVERT_ANY_STRIDE(int32_t)
    case FLR_I16: CONVERT_ANY_STRIDE(int16_t)
    case FLR_I8: CONVERT_ANY_STRIDE(int8_t)
    case FLR_U8: CONVERT_ANY_STRIDE(uint8_t)
    }
    return scratch;
}

/* How many of these columns, from the first, are floats that lie side by side in each row. */
INLINE int count_adjacent(const flr_column *columns, int n) {
    if (n < 2 || columns->type > FLR_F32) return 0;
    const intptr_t size = columns->type == FLR_F64 ? sizeof(double) : sizeof(float);
    int count = 1;
    while (count < n && columns[count].type == columns->type && columns[count].stride == columns->stride &&
           (intptr_t)columns[count].data == (intptr_t)columns->data + count * size)
        count++;
    return count > 1 ? count : 0;
}

/* The first `adjacent` values of one such row. */
INLINE vec load_row(const char *from, int type, int adjacent) {
    return type == FLR_F64 ? load_doubles(from, adjacent) : load_floats(from, adjacent);
}

/* The square roots of n weights. A negative weight gives NaN, which shows in every sum. */
INLINE void read_sqrt_weights(const flr_column *weight, ptrdiff_t start, ptrdiff_t n, double *sqrt_w) {
    const double *weights = read_column(weight, start, n, sqrt_w);
    for (ptrdiff_t i = 0; i < n; i++) sqrt_w[i] = sqrt(weights[i]);
}

#endif
