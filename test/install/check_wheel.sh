#!/usr/bin/env bash
# Usage: test/install/check_wheel.sh WHEEL
# Checks a wheel of `make wheel`, and runs it in a new environment with no compiler on the path.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
wheel=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

"$root/build/venv/bin/python" -m twine check --strict "$wheel"
"$root/build/venv/bin/python" -m auditwheel show "$wheel" | tee audit
grep -q '"manylinux_' audit
python3 -m venv venv
venv/bin/pip install --quiet "$wheel"

# Every library that the package's binaries load is glibc's, the compiler's libgcc_s, or the package's own.
package=$(echo "$work"/venv/lib/python*/site-packages/kirsch)
loaded=$(find "$package" -type f \( -name '*.so*' -o -name kirsch \) -exec ldd {} + | grep '=>')
if grep -vE "lib(c|m|dl|rt|pthread|gcc_s)\.so|=> $package(/\.\./kirsch)?\.libs/" <<<"$loaded"; then
  echo "The wheel needs the system libraries above." >&2
  exit 1
fi
for library in "$package".libs/*; do
  name=$(basename "$library" | sed -E 's/^lib//; s/3?-.*//' | tr '[:upper:]' '[:lower:]')
  ls "$package"-*.dist-info/licenses/licenses/*"$name".txt >/dev/null
done

alone() { env -i PATH="$work/venv/bin" KIRSCH_CACHE="$work/cache.db" "$@"; }
alone python - <<'PYTHON'
from importlib import metadata

import kirsch
import numpy as np

assert metadata.entry_points(group="torch_dynamo_backends").names == {"kirsch"}

a, b = np.random.default_rng(1).random((2, 300, 300))
np.testing.assert_allclose(kirsch.einsum("ik,kj->ij", a, b), a @ b)
np.testing.assert_allclose(kirsch.evaluate("2*a + sin(b)"), 2 * a + np.sin(b))
PYTHON
sed -n '/^```python$/,/^```$/{/^```/!p}' "$root/README.md" >readme.py
alone python readme.py | grep -c tile
alone kirsch bench matmul 256 256 256
listing=$(alone kirsch emit matmul 64 64 64 --format asm --target avx2)
grep -q vfmadd <<<"$listing"
echo "The wheel works: $(du -h "$wheel")"
