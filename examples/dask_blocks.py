"""Applies a kernel to each block of a Dask array, on a cluster of local processes.

A kernel pickles as its source and constants, and each worker compiles it for its own processor. To use many
machines, give `Client` the address of their scheduler.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import kirsch

NEAREST_CENTRE = """
size N = 1000, D = 16, C = 10
input points: f32[N, D]
const centres: f32[C, D]
output nearest[n] = argmin[c](sum[d]((points[n, d] - centres[c, d]) ** 2))
"""


def main() -> None:
    random = np.random.default_rng(0)
    centres = random.normal(size=(10, 16)).astype(np.float32)
    labels = random.integers(10, size=25_000)
    points = centres[labels] + 0.1 * random.normal(size=(len(labels), 16)).astype(np.float32)

    # Dask supplies the parallelism. N follows each block's length, so the shorter last block works too.
    kernel = kirsch.compile(NEAREST_CENTRE, constants={"centres": centres}, threads=1)
    blocks = da.from_array(points, chunks=(4000, -1))
    nearest = blocks.map_blocks(kernel, drop_axis=1, meta=np.empty(0, np.int64))

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster):
        found = nearest.compute()
    print(f"{np.count_nonzero(found == labels)} of {len(labels)} points found their centre")


if __name__ == "__main__":
    main()
