"""The programs of bench/science/ as loops, for numba. Each takes what NumPy does, and then its outputs."""
