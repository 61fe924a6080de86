"""Complex tensors in `.npy` files on the command line, and in emitted C."""

import ctypes
import mmap
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import kirsch

SOURCE = """dynamic M = 8
input a: {0}[M, 12]
const b: {0}[12, 10] col_major
output y[m, n]: col_major = sqrt(sum[k](a[m, k] * b[k, n]) + 50j)
"""
TYPES = [("c64", np.complex64), ("c128", np.complex128)]


def factors(dtype: Any) -> tuple[Any, Any]:
    random = np.random.default_rng(3)
    a, b = (random.normal(size=(*shape, 2)).view(complex)[..., 0] for shape in [(7, 12), (12, 10)])
    return a.astype(dtype), b.astype(dtype)


def command(words: str) -> int:
    return kirsch._core.run_command_line(words.encode().split())


@pytest.mark.parametrize(("name", "dtype"), TYPES)
def test_the_command_line(name: str, dtype: Any, tmp_path: Path, monkeypatch: Any, capfd: Any) -> None:
    monkeypatch.chdir(tmp_path)
    Path("p.kir").write_text(SOURCE.format(name))
    a, b = factors(dtype)
    np.save("a.npy", np.asfortranarray(a))
    np.save("b.npy", b.astype(b.dtype.newbyteorder()))
    np.save("real.npy", b.real)
    assert command("run p.kir --in a=a.npy --in b=b.npy --out y=y.npy") == 0
    np.testing.assert_allclose(np.load("y.npy"), np.sqrt(a @ b + 50j), 20 * np.finfo(dtype).eps, strict=True)

    assert command("run p.kir --in a=a.npy --in b=real.npy --out y=y.npy") == 1
    assert f"[12, 10], and 'b' needs {name}[12, 10]" in capfd.readouterr().err
    assert command("run p.kir --in a=a.npy --out y=y.npy") == 2
    assert f"'b' needs a file of {name}[12, 10]" in capfd.readouterr().err
    for program in ("p.kir --in a=a.npy", f"convnet --dtype {name}"):
        assert command(f"bench {program} --budget 0.01 --threads 1") == 0
        assert "right: " in capfd.readouterr().out


@pytest.mark.parametrize(("name", "dtype"), TYPES)
def test_emitted_c(name: str, dtype: Any, tmp_path: Path) -> None:
    text = kirsch.spec(SOURCE.format(name), threads=1).search().emit("c", name="k")
    assert f"*in_a, /* {name}[M, 12], as pairs (real, imaginary) */" in text
    (tmp_path / "k.c").write_text(text)
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", "k.c", "-o", "k.so", "-lm"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "k.so"))
    a, b = factors(dtype)
    first, second, y, packed, scratch = (np.frombuffer(mmap.mmap(-1, 1 << 16), dtype) for _ in range(5))
    first[: a.size], second[: b.size] = a.ravel(), b.T.ravel()
    library.k_pack(second.ctypes, packed.ctypes)
    assert library.k(ctypes.c_int64(7), first.ctypes, y.ctypes, packed.ctypes, scratch.ctypes) == 0
    np.testing.assert_allclose(y[:70].reshape(10, 7).T, np.sqrt(a @ b + 50j), 20 * np.finfo(dtype).eps)
