"""Compiled loops: arrays in, arrays out. They trust their callers, and know nothing of them."""
