#!/bin/bash
# Cross-compiles the command for arm64, without Xbyak, and runs it under qemu-user, where its kernels go through the C
# back end and the cross compiler.
#   test/emulated/arm64.sh BUILD
set -euo pipefail
cd "$(dirname "$0")/../.."
mkdir -p "$1"
build=$(realpath "$1")
scripts/unpack_libraries.sh "$build/libraries" arm64
libraries=$build/libraries/usr/lib/aarch64-linux-gnu:$build/libraries/lib/aarch64-linux-gnu
cmake -S . -B "$build" -G Ninja --log-level=WARNING -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_UNITY_BUILD=ON \
  -DCMAKE_FIND_ROOT_PATH="$build/libraries" -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY \
  -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$libraries" -DKIRSCH_TESTS=OFF -DKIRSCH_PYTHON=OFF
cmake --build "$build" -j "${JOBS:-$(nproc)}" --target products

export CC=aarch64-linux-gnu-gcc KIRSCH_CACHE=$build/schedules.db
rm -f "$KIRSCH_CACHE"
kirsch() { qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH="$libraries" "$build/kirsch" "$@"; }
# Usage: expect TEXT ARGUMENT...
expect() {
  printed=$(kirsch "${@:2}" 2>&1) && status=0 || status=$?
  if [ "$status" != "${STATUS:-0}" ] || ! grep -qF -- "$1" <<<"$printed"; then
    printf 'kirsch %s ended with %s, and should print "%s":\n%s\n' "${*:2}" "$status" "$1" "$printed" >&2
    exit 1
  fi
  echo "ok: kirsch ${*:2}"
}

expect 'neon: 32 registers' target
expect 'vfmaq_f32' emit matmul 16 16 16
expect 'vdotq_s32' emit matmul 16 64 16 --dtype i8
STATUS=1 expect 'cannot list x86 code' emit matmul 16 16 16 --target avx2 --format asm
expect '<!' explain matmul 16 16 16 -o -
# `bench` fails unless the kernel's result is the interpreter's.
bench() { expect 'right: ' bench "$@" --budget 0.05; }
bench matmul 33 47 29 --threads 2
bench matmul 17 64 9 --dtype i8
bench conv 12 12 3 3 5 --dtype f64
bench examples/softmax.kir -DR=9 -DC=77
bench examples/layernorm.kir -DR=9 -DC=77 --math strict
bench matmul 9 9 9 --target generic
expect 'neon' cache list
