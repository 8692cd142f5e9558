"""The machine: cores, the BLAS's threads, memory and progress."""

from .blas import blas_threads
from .cores import thread_count, threads
from .memory import require_memory, total_memory
from .pool import MergeTree, for_each, interruptibly, mapped, stop_if_interrupted, stretches
from .progress import Progress, listener, notice, report
