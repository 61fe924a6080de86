#!/usr/bin/env bash
# Builds a wheel from the git URL of this checkout's last commit, as `pip install git+...` does, and runs it
# in a new environment with no compiler on the path. This compiles everything again, so CI leaves it out.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

python3 -m venv venv
venv/bin/pip wheel --quiet --no-deps "git+file://$root@$(git -C "$root" rev-parse HEAD)"
venv/bin/pip install --quiet kirsch-*.whl

# Every library that the package's binaries load is glibc's, the compiler's libgcc_s, or the package's own.
package=$(echo "$work"/venv/lib/python*/site-packages/kirsch)
loaded=$(find "$package" -type f \( -name '*.so*' -o -name kirsch \) -exec ldd {} + | grep '=>')
if grep -vE "lib(c|m|dl|rt|pthread|gcc_s)\.so|=> $package/" <<<"$loaded"; then
  echo "The wheel needs the system libraries above." >&2
  exit 1
fi

alone() { env -i PATH="$work/venv/bin" KIRSCH_CACHE="$work/cache.db" "$@"; }
alone python - <<'PYTHON'
import kirsch
import numpy as np

a, b = np.random.default_rng(1).random((2, 300, 300))
np.testing.assert_allclose(kirsch.einsum("ik,kj->ij", a, b), a @ b)
np.testing.assert_allclose(kirsch.evaluate("2*a + sin(b)"), 2 * a + np.sin(b))
PYTHON
alone kirsch bench matmul 256 256 256
listing=$(alone kirsch emit matmul 64 64 64 --format asm --target avx2)
grep -q vfmadd <<<"$listing"
echo "The wheel works: $(du -h kirsch-*.whl)"
