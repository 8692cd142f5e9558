/* The small solver for a lone problem, which would leave all but one of a vector's lanes idle. */
#include "kernels.h"

#define LANES 1
#include "small.h"

int flr_solve_stack(const flr_stack *stack, const flr_kernels *loops) {
    return (stack->n_problems == 1 ? solve_stack : loops->solve_stack)(stack, loops);
}
