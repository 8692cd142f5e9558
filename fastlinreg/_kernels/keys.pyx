"""Numbering the distinct values of a column, and bringing equal ones together, in linear time."""

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from .support cimport indices

import numpy as np

cnp.import_array()

cdef uint64_t SEED = hash("fastlinreg") % 2**64  # it differs between processes, so no keys collide everywhere


cdef struct Slot:
    uint64_t word  # the value itself if it fits, and otherwise its hash
    Py_ssize_t number  # from 1. It is 0 in an empty slot


cdef inline uint64_t mixed(uint64_t word) noexcept nogil:
    word = (word ^ SEED) * 0x9E3779B97F4A7C15ULL
    return (word ^ word >> 32) * 0xBF58476D1CE4E5B9ULL


cdef inline uint64_t word_of(const char *value, Py_ssize_t size) noexcept nogil:
    cdef uint64_t word = 0, part = 0
    cdef Py_ssize_t at = 0
    if size == 8:
        memcpy(&word, value, 8)
        return word
    while size - at > 8:
        memcpy(&part, value + at, 8)
        word, at = mixed(word ^ part), at + 8
        word ^= word >> 29
    if size > 8:
        memcpy(&part, value + size - 8, 8)
    else:
        for at in range(size):
            part = part << 8 | <unsigned char> value[at]
    return word ^ part


def first_seen(cnp.ndarray values):
    """Number the values of a 1-D array as they first appear, by their bytes. Return each row's, and each one's row."""
    cdef Py_ssize_t n = values.shape[0], size = values.itemsize, stride = values.strides[0]
    cdef Py_ssize_t i = 0, count = 0, number = 0, j
    cdef cnp.ndarray codes = np.empty(n, np.intp), firsts = np.empty(0, np.intp), slots
    cdef Py_ssize_t *code = indices(codes)
    cdef Py_ssize_t *first
    cdef const char *data = values.data
    cdef Slot *table
    cdef Slot *slot
    cdef uint64_t word, at, mask, last = 0
    cdef int bits = 8
    while i < n:  # each turn has a larger table, which is kept at most a quarter full
        bits += 2
        slots, mask = np.zeros((1 << bits, sizeof(Slot)), np.uint8), (<uint64_t> 1 << bits) - 1
        firsts = np.append(firsts, np.empty(min(n, 1 << (bits - 2)) - count, np.intp))
        table, first = <Slot *> slots.data, indices(firsts)
        with nogil:
            for j in range(count):
                word = word_of(data + first[j] * stride, size)
                at = mixed(word) >> (64 - bits)
                while table[at].number:
                    at = (at + 1) & mask
                table[at] = Slot(word, j + 1)
            while i < n and 4 * <uint64_t> count <= mask:
                word = word_of(data + i * stride, size)
                if size <= 8 and i and word == last:  # keys often come in runs
                    code[i], i = number, i + 1
                    continue
                at = mixed(word) >> (64 - bits)
                slot = table + at
                while slot.number and (
                    slot.word != word
                    or (size > 8 and memcmp(data + i * stride, data + first[slot.number - 1] * stride, size))
                ):
                    at = (at + 1) & mask
                    slot = table + at
                if not slot.number:
                    first[count], count = i, count + 1
                    slot[0] = Slot(word, count)
                last, number = word, slot.number - 1
                code[i], i = number, i + 1
    return codes, firsts[:count].copy()


def numbered(values, dict places):
    """The same for Python's objects: each one's place in a dictionary, to which new ones are added."""
    cdef cnp.ndarray codes = np.empty(len(values), np.intp)
    cdef Py_ssize_t *code = indices(codes)
    cdef PyObject *found
    cdef Py_ssize_t i
    for i, value in enumerate(values):
        found = PyDict_GetItemWithError(places, value)
        code[i] = <object> found if found else places.setdefault(value, len(places))
    return codes


def arranged(cnp.ndarray codes, Py_ssize_t n_codes):
    """The bounds of each code's rows once they are sorted stably, and that order: None if they already are."""
    cdef Py_ssize_t n = codes.shape[0], i, start = 0, total = 0
    cdef const Py_ssize_t *code = indices(codes)
    cdef cnp.ndarray bounds = np.zeros(n_codes + 1, np.intp), order
    cdef Py_ssize_t *end = indices(bounds) + 1
    cdef Py_ssize_t *row
    cdef bint is_sorted = True, is_valid = True
    with nogil:
        for i in range(1, n + 1):
            if i == n or code[i] != code[start]:
                is_valid = 0 <= code[start] < n_codes
                if not is_valid:
                    break
                is_sorted &= i == n or code[i] > code[start]
                end[code[start]] += i - start
                start = i
    if not is_valid:
        raise ValueError("a code is out of bounds")
    if is_sorted:
        return bounds.cumsum(out=bounds), None
    order = np.empty(n, np.intp)
    row = indices(order)
    with nogil:
        for i in range(n_codes):
            end[i], total = total, total + end[i]
        for i in range(n):
            row[end[code[i]]] = i
            end[code[i]] += 1
    return bounds, order
