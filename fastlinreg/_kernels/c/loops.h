/* All the loops, for the LANES that the including file has set. */
#ifndef FLR_LOOPS_H
#define FLR_LOOPS_H

#include "centre.h"
#include "conjugate.h"
#include "cross.h"
#include "effects.h"
#include "gram_columns.h"
#include "gram_panels.h"
#include "groups.h"
#include "householder.h"
#include "residuals.h"
#include "small.h"
#include "sparse_times.h"
#include "windows.h"

/* Dot products win while a chunk and their sums stay in L1. */
#define MAX_COLUMNS_FOR_DOTS 24

static int gram(const flr_table *table, const double *shift, double *out, ptrdiff_t ld) {
    return (table->n_columns <= MAX_COLUMNS_FOR_DOTS ? gram_by_columns : gram_by_panels)(table, shift, out, ld);
}

/* With AVX2 or AVX-512, syrk measured slower at every width tried (see docs/architecture.md). */
#define NEVER PTRDIFF_MAX

static const flr_cg_loops cg_loops = CG_LOOPS;
#if LANES > 2
#define FEW_SYSTEMS flr_fused_pairs
#else
#define FEW_SYSTEMS cg_loops
#endif

#define KERNELS(name, blas_columns) \
    {name, blas_columns, gram, dense_residuals, sparse_residuals, pack_for_blas, read_column, absorb_chunk, \
     cross, centre, shift_and_scale, solve_stack, sparse_times, &FEW_SYSTEMS, &cg_loops, \
     fit_groups, sum_groups, merge_groups, fit_summed, fit_windows, subtract_effects, add_by_level, sweep_cells}

#endif
