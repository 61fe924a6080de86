#!/bin/bash
# Runs the emitter's tests of dot products on an Arrow Lake in Bochs 3.0. It has AVX-VNNI and no AVX-512, so only
# the VEX encodings run there.
#   test/emulated/avx_vnni.sh [BUILD]
# BUILD is a built tree (build/release). Bochs, the guest's kernel and the logs are kept in BUILD/bochs-3.
set -euo pipefail
cd "$(dirname "$0")/../.."
build=${1:-build/release}
folder=$build/bochs-3

test/emulated/unpack_bochs.sh "$folder/unpacked"
cat >"$folder/tests.sh" <<SCRIPT
export KIRSCH_TEST_SEED=${KIRSCH_TEST_SEED:-0}
'$build/emit_test' --gtest_filter='X86WordsTest.*Operations/avx2' --gtest_print_time=0 --gtest_color=no
SCRIPT
BOCHS=$folder/unpacked/bochs BOCHS_MODEL=arrow_lake test/emulated/in_bochs.sh "$folder" "$folder/tests.sh" "$build/emit_test"

# GoogleTest passes when it skips a test, or its filter matches nothing.
if ! grep -qF 'OK ] X86WordsTest.VnniOperations/avx2' "$folder/script.log"; then
  echo "The guest did not run the AVX-VNNI instructions" >&2
  exit 1
fi
