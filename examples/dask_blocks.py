"""Applies a jitted NumPy function to each block of a Dask array, on a cluster of local processes.

The function goes to the workers as a pickle, and each compiles it once, for its own processor. To use many
machines, give `Client` the address of their scheduler.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import kirsch


@kirsch.jit(threads=1)  # Dask supplies the parallelism.
def nearest_centre(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return ((points[:, None, :] - centres) ** 2).sum(axis=2).argmin(axis=1)


def main() -> None:
    random = np.random.default_rng(0)
    centres = random.normal(size=(10, 16)).astype(np.float32)
    labels = random.integers(10, size=25_000)
    points = centres[labels] + 0.1 * random.normal(size=(len(labels), 16)).astype(np.float32)

    blocks = da.from_array(points, chunks=(4000, -1))
    nearest = blocks.map_blocks(nearest_centre, centres=centres, drop_axis=1, dtype=np.int64)

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster):
        found = nearest.compute()
    print(f"{np.count_nonzero(found == labels)} of {len(labels)} points found their centre")


if __name__ == "__main__":
    main()
