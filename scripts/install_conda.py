"""Usage: install_conda.py FOLDER PACKAGE...

Makes an environment of conda-forge's packages. It uses py-rattler, so no conda program is needed.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(folder: Path, packages: list[str]) -> None:
    # The same Python as the project's, so that it can import the module that `make build` made.
    python = f"python={sys.version_info.major}.{sys.version_info.minor}"
    records = await rattler.solve(
        ["conda-forge"], [python, *packages], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).resolve(), sys.argv[2:]))
    # rattler's threads can crash an interpreter that is shutting down: PyO3/pyo3-async-runtimes#40.
    os._exit(0)
