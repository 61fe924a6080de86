#!/bin/bash
# Fuzzes each reader with libFuzzer, under the address sanitizer and checks on arithmetic.
#   test/fuzz/run.sh [BUILD [SECONDS [READER...]]]
# BUILD is a built tree (build/release), and SECONDS is for each reader (600). Corpora, logs and any input that
# fails are kept in BUILD/libfuzzer.
set -euo pipefail
cd "$(dirname "$0")/../.."
build=${1:-build/release}
seconds=${2:-600}
readers=("${@:3}")
[ ${#readers[@]} -gt 0 ] || readers=(kir einsum expression chain npy target)
out=$build/libfuzzer

make -s -f test/fuzz/Makefile -j "$(nproc)" BUILD="$build"
status=0
for reader in "${readers[@]}"; do
  corpus=$out/corpus/$reader
  mkdir -p "$corpus"
  if KIRSCH_FUZZ_READER=$reader KIRSCH_FUZZ_CORPUS=$corpus "$out/fuzzer" "$corpus" -max_total_time="$seconds" \
    -max_len=2048 -timeout=10 -artifact_prefix="$out/$reader-" 2>"$out/$reader.log"; then
    echo "$reader: $(grep '^Done ' "$out/$reader.log")"
  else
    tail -60 "$out/$reader.log"
    echo "$reader: FAILED; see $out/$reader.log"
    status=1
  fi
done
exit $status
