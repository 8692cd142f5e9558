/* What every CPU of its family runs: SSE2, NEON, or plain scalars without vector types. */
#include "kernels.h"

#if defined(__GNUC__) && !defined(FLR_NO_VECTOR_TYPES)
#define LANES 2
#else
#define LANES 1
#endif
#include "loops.h"

const flr_kernels flr_baseline = KERNELS("baseline", 40);
