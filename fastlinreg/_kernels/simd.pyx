"""The choice of vector instructions: the best that the CPU runs, unless FASTLINREG_SIMD says otherwise."""

import os

cdef const flr_kernels *chosen = flr_supported(0)


cdef const flr_kernels *kernels() noexcept nogil:
    return chosen


cdef int solve_stack(const flr_stack *stack) noexcept nogil:
    return flr_solve_stack(stack, chosen)


def supported():
    """The instruction sets that this CPU runs, best first."""
    names = []
    while flr_supported(len(names)):
        names.append(flr_supported(len(names)).name.decode())
    return names


def active():
    return chosen.name.decode()


def activate(name):
    global chosen
    names = supported()
    if name not in names:
        raise ValueError(f"FASTLINREG_SIMD is {name!r}, but this CPU runs only {', '.join(names)}. Unset it.")
    chosen = flr_supported(names.index(name))


activate(os.environ.get("FASTLINREG_SIMD", "").strip().lower() or active())
