"""Installs the packages that only the models' exporters need, each set once and in a folder of its own.

They stay out of the peers' environment, whose versions of `tokenizers` and `huggingface_hub` they refuse.
"""

import asyncio
import os
import subprocess
import sys
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path

OPTIMUM = ["optimum-onnx", "optimum<2.2", "transformers<4.58", "tokenizers<0.23", "huggingface_hub<1"]
OPTIMUM += ["regex", "requests", "urllib3", "certifi", "charset_normalizer"]
TRANSFORMERS = ["transformers~=5.27", "tokenizers<0.24", "regex", "timm", "onnxscript", "py-rattler~=0.30.0"]
PACKAGES = {"optimum": OPTIMUM, "transformers": TRANSFORMERS}


async def install_torchvision(folder: Path) -> None:
    """From conda-forge, since PyPI's build loads only beside a PyTorch with CUDA."""
    import rattler

    python = sysconfig.get_python_version()
    wanted = [f"python={python}", f"pytorch={metadata.version('torch')}", "torchvision * cpu*"]
    records = await rattler.solve(["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect())
    alone = [record for record in records if record.name.normalized == "torchvision"]
    with tempfile.TemporaryDirectory(dir=folder) as prefix:
        await rattler.install(alone, target_prefix=prefix, show_progress=False)
        for package in Path(prefix, f"lib/python{python}/site-packages").iterdir():
            package.rename(folder / package.name)


def install(name: str, folder: Path) -> None:
    """The folder appears only when it is whole."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, name)
        options = ["--quiet", "--no-deps", "--root-user-action=ignore", "--target", str(draft)]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *PACKAGES[name]], check=True)
        if name == "transformers":
            subprocess.run([sys.executable, __file__, draft], check=True, env=environment(draft))
        draft.rename(folder)


def environment(packages: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(packages)}


def folder_of(name: str, cache: Path) -> Path:
    """Of the set of packages of that name, which is kept in `cache`."""
    folder = cache / f"{name}_packages"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        install(name, folder)
    return folder


def run_with(name: str, cache: Path, *arguments: str | Path) -> None:
    """Runs Python with that set of packages."""
    variables = environment(folder_of(name, cache))
    subprocess.run([sys.executable, *arguments], check=True, stdout=sys.stderr, env=variables)


if __name__ == "__main__":
    asyncio.run(install_torchvision(Path(sys.argv[1])))
