/* What every CPU of its family runs: SSE2, NEON, or plain scalars without vector types. */
#include "kernels.h"

#if defined(__GNUC__) && !defined(FLR_NO_VECTOR_TYPES)
#define LANES 2
#else
#define LANES 1
#endif
#include "gram.h"
#include "residuals.h"

const flr_kernels flr_baseline = {"baseline", gram, dense_residuals, sparse_residuals, read_column};
