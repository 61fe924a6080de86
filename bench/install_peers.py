"""Installs the benchmark's peers into one folder, from conda-forge, PyPI and the distribution.

The folder is a conda environment, since conda-forge has a CPU-only PyTorch and a current oneDNN. A peer
that fails to install is reported here and is named as missing by every suite that wants it.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

# MKL, oneDNN and OpenBLAS are the OpenMP builds, so that they share one pool in the C++ benchmark.
CONDA = ["pip", "mkl", "onednn * omp*", "libopenblas * openmp*", "pytorch-cpu", "numpy", "scipy"]
PYPI = ["numexpr", "openvino", "onnx", "onnxruntime", "opt_einsum", "pytblis", "halide", "matplotlib"]
PYPI += ["huggingface_hub", "safetensors", "tokenizers>=1"]  # For the networks' weights and inputs.
PYPI += ["numba", "jax", "opencv-python-headless", "gguf", "jinja2", "ml_dtypes", "onnx-ir"]
PYPI += ["ncnn", "pnnx"]  # And its converter.
LLAMA_CPP = "llama-cpp-python"
# conda-forge's libxsmm needs a newer glibc than Debian 12 has.
DEBIAN = "libxsmm-dev"


def pip(folder: Path, *arguments: str) -> bool:
    command = [str(folder / "bin/python"), "-m", "pip", *arguments, "--quiet", "--root-user-action=ignore"]
    return subprocess.run(command, check=False).returncode == 0


def build_llama_cpp(folder: Path) -> bool:
    """From source, for this processor: conda-forge's build has no AVX, and is several times slower."""
    with tempfile.NamedTemporaryFile("w", suffix=".cmake") as script:
        # The package forces this library on, which takes most of the build and which it never loads.
        print("set(LLAMA_BUILD_COMMON OFF)", file=script, flush=True)
        settings = f"-DGGML_NATIVE=ON;-DLLAVA_BUILD=OFF;-DCMAKE_PROJECT_llama.cpp_INCLUDE={script.name}"
        options = ["--no-cache-dir", f"--no-binary={LLAMA_CPP}", f"--config-settings=cmake.args={settings}"]
        return pip(folder, "install", *options, LLAMA_CPP)


def unpack_debian_package(name: str, folder: Path) -> bool:
    with tempfile.TemporaryDirectory() as download:
        script = 'apt-get download -qq "$0" && dpkg-deb --extract ./*.deb "$1"'
        return subprocess.run(["sh", "-c", script, name, folder], cwd=download, check=False).returncode == 0


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    print(f"Installing the benchmark's peers into {folder} (a download of about 600 MB)", flush=True)
    script = Path(__file__).resolve().parents[1] / "scripts/install_conda.py"
    subprocess.run([sys.executable, script, folder, *CONDA], check=True)
    missing = [name for name in PYPI if not pip(folder, "install", "--only-binary=:all:", name)]
    pip(folder, "uninstall", "--yes", "openvino-telemetry")  # It reports usage; OpenVINO runs without it.
    if not unpack_debian_package(DEBIAN, folder / "debian"):
        missing.append(DEBIAN)
    print("Building llama.cpp", flush=True)
    if not build_llama_cpp(folder):
        missing.append(LLAMA_CPP)
    if missing:
        print("Could not install:", ", ".join(missing))
    (folder / "installed").touch()


if __name__ == "__main__":
    main()
