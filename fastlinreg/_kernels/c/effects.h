/* Fixed effects. A level's values lie side by side in an even number of columns, of which up to 8 stay in registers.
 * They go in pairs, since wider vectors would need padding for each of millions of levels. */
#ifndef FLR_EFFECTS_H
#define FLR_EFFECTS_H

#include "kernels.h"
#include "vector.h"

#if LANES > 1
typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));
#else
typedef double pair;
#endif
#define PAIRS(address) ((pair *)(address))
#define EACH_PAIR UNROLL for (int c = 0; c < width * (int)sizeof(double) / (int)sizeof(pair); c++)

/* Each call gets its width as a constant. */
#define WITH_WIDTH(count, function, ...) \
    ((count) >= 8   ? function(8, __VA_ARGS__) \
     : (count) == 6 ? function(6, __VA_ARGS__) \
     : (count) == 4 ? function(4, __VA_ARGS__) \
                    : function(2, __VA_ARGS__))

/* high += term. Return the rounding error (Knuth's TwoSum). */
INLINE pair add_exactly(pair *high, pair term) {
    const pair before = *high, sum = before + term, part = sum - before;
    *high = sum;
    return (before - (sum - part)) + (term - part);
}

/* With tens of thousands of levels, their table is beyond the nearer caches. */
#define LEVELS_AHEAD 12
INLINE void prefetch_level(const flr_effect *effect, ptrdiff_t row, ptrdiff_t ld, ptrdiff_t first, const int width) {
    const double *level = effect->table + effect->codes[row] * 2 * ld + first;
    PREFETCH(level);
    PREFETCH(level + ld + width - 1);
}

INLINE void subtract_some(const int width, double *rows, double *remainders, ptrdiff_t n, ptrdiff_t ld, ptrdiff_t first,
                          const flr_effect *effects, ptrdiff_t n_effects) {
    for (ptrdiff_t i = 0; i < n; i++) {
        pair high[8], low[8], *row = PAIRS(rows + i * ld + first);
        EACH_PAIR high[c] = row[c], low[c] = (pair){0};
        for (ptrdiff_t e = 0; e < n_effects; e++) {
            const double *level = effects[e].table + effects[e].codes[i] * 2 * ld + first;
            prefetch_level(effects + e, MIN(i + LEVELS_AHEAD, n - 1), ld, first, width);
            EACH_PAIR low[c] += add_exactly(high + c, -PAIRS(level)[c]) - PAIRS(level + ld)[c];
        }
        EACH_PAIR row[c] = high[c] + low[c];
        if (remainders) EACH_PAIR PAIRS(remainders + i * ld + first)[c] = add_exactly(high + c, low[c]);
    }
}

static void subtract_effects(double *rows, double *remainders, ptrdiff_t n, ptrdiff_t ld, const flr_effect *effects,
                             ptrdiff_t n_effects) {
    for (ptrdiff_t j = 0; j < ld; j += 8)
        WITH_WIDTH(ld - j, subtract_some, rows, remainders, n, ld, j, effects, n_effects);
}

INLINE void add_some(const int width, const double *rows, const double *weights, ptrdiff_t n, ptrdiff_t ld,
                     ptrdiff_t first, const flr_effect effect) {
    for (ptrdiff_t i = 0; i < n; i++) {
        double *level = effect.table + effect.codes[i] * 2 * ld + first;
        const double weight = weights ? weights[i] : 1;
        prefetch_level(&effect, MIN(i + LEVELS_AHEAD, n - 1), ld, first, width);
        EACH_PAIR PAIRS(level + ld)[c] += add_exactly(PAIRS(level) + c, weight * PAIRS(rows + i * ld + first)[c]);
    }
}

static void add_by_level(const double *rows, const double *weights, ptrdiff_t n, ptrdiff_t ld, const flr_effect *effect) {
    for (ptrdiff_t j = 0; j < ld; j += 8) WITH_WIDTH(ld - j, add_some, rows, weights, n, ld, j, *effect);
}

/* The sum of v over a cell's m levels. */
INLINE void cell_value(const int width, const int32_t *places, ptrdiff_t m, const double *v, pair *value) {
    EACH_PAIR value[c] = PAIRS(v + (ptrdiff_t)places[0] * width)[c];
    for (ptrdiff_t e = 1; e < m; e++) EACH_PAIR value[c] += PAIRS(v + (ptrdiff_t)places[e] * width)[c];
}

INLINE void add_to_levels(const int width, const int32_t *places, ptrdiff_t m, double weight, const pair *value,
                          double *out) {
    for (ptrdiff_t e = 0; e < m; e++) {
        pair *level = PAIRS(out + (ptrdiff_t)places[e] * width);
        EACH_PAIR level[c] += weight * value[c];
    }
}

INLINE void sweep_groups(const int width, const flr_cells cells, const ptrdiff_t m, int task, const double *v,
                         double *out) {
    for (ptrdiff_t g = cells.first; g < cells.last; g++) {
        const ptrdiff_t n = cells.bounds[g + 1] - cells.bounds[g];
        const int32_t *places = cells.places + cells.bounds[g] * m;
        const double *weights = cells.weights + cells.bounds[g];
        pair origin[8], mean[8], value[8];
        if (task == FLR_SPREAD) {
            EACH_PAIR value[c] = PAIRS(v + g * width)[c];
            EACH(i, n) add_to_levels(width, places + i * m, m, weights[i], value, out);
            continue;
        }
        if (n < (task == FLR_SUBTRACT_MEAN ? 1 : 2)) continue;
        /* About the first cell, the deviations add up to 0 however large the values are. */
        double total = weights[0];
        cell_value(width, places, m, v, origin);
        EACH_PAIR mean[c] = (pair){0};
        for (ptrdiff_t i = 1; i < n; i++) {
            cell_value(width, places + i * m, m, v, value);
            total += weights[i];
            EACH_PAIR mean[c] += weights[i] * (value[c] - origin[c]);
        }
        EACH_PAIR mean[c] /= total;
        if (task == FLR_SUBTRACT_MEAN) {
            EACH_PAIR PAIRS(out + g * width)[c] -= origin[c] + mean[c];
            continue;
        }
        EACH(i, n) {
            cell_value(width, places + i * m, m, v, value);
            EACH_PAIR value[c] = (value[c] - origin[c]) - mean[c];
            add_to_levels(width, places + i * m, m, weights[i], value, out);
        }
    }
}

static void sweep_cells(const flr_cells *cells, int task, const double *v, double *out, ptrdiff_t width) {
    if (cells->n_others == 1) WITH_WIDTH(width, sweep_groups, *cells, 1, task, v, out);
    else if (cells->n_others == 2) WITH_WIDTH(width, sweep_groups, *cells, 2, task, v, out);
    else WITH_WIDTH(width, sweep_groups, *cells, cells->n_others, task, v, out);
}

#endif
