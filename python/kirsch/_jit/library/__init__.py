"""NumPy's, SciPy's and Python's functions on stand-ins. Importing this fills the table."""

from . import (
    creation,
    host_values,
    indexing,
    joining,
    products,
    reductions,
    scalars,
    shapes,
    tallies,
    ufuncs,
    vectorize,
)

__all__ = [
    "creation",
    "host_values",
    "indexing",
    "joining",
    "products",
    "reductions",
    "scalars",
    "shapes",
    "tallies",
    "ufuncs",
    "vectorize",
]
