#!/bin/bash
# Runs the AVX-512 tests of the emitter and of the road in Bochs.
#   test/emulated/avx512.sh [BUILD]
# BUILD is a built tree (build/release). The guest's kernel and logs are kept in BUILD/bochs.
set -euo pipefail
cd "$(dirname "$0")/../.."
build=${1:-build/release}
script=$build/bochs/tests.sh
programs=()

# Usage: add PROGRAM FILTER ON_FAILURE
add() {
  # GoogleTest passes when its filter matches nothing.
  if ! "$build/$1" --gtest_list_tests --gtest_filter="$2" | grep '^  ' >/dev/null; then
    echo "$1 has no test that matches $2" >&2
    exit 1
  fi
  programs+=("$build/$1")
  echo "'$build/$1' --gtest_filter='$2' --gtest_print_time=0 --gtest_color=no || $3" >>"$script"
}

mkdir -p "$build/bochs"
cat >"$script" <<SCRIPT
export KIRSCH_TEST_IN_BOCHS=1 KIRSCH_TEST_SEED=${KIRSCH_TEST_SEED:-0}
status=0
SCRIPT
# This one fails in a guest without AVX-512 and its VNNI, where the others would prove nothing.
add emulated_test 'Bochs.*' 'exit 1'
add emit_test 'X86*/avx512' 'status=1'
add road_test '*' 'status=1'
echo 'exit $status' >>"$script"

test/emulated/in_bochs.sh "$build/bochs" "$script" "${programs[@]}" examples/*.kir
