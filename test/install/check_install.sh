#!/usr/bin/env bash
# Usage: check_install.sh BUILD_FOLDER
# Installs a build outside the checkout, and uses that copy from C, from C++ and from the command line.
set -euo pipefail
consumer=$(cd "$(dirname "$0")/consumer" && pwd)
examples=$(cd "$consumer/../../../examples" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export KIRSCH_CACHE=off

expect() {
  if [ "$2" != "$3" ]; then
    printf '%s: expected\n%s\nbut found\n%s\n' "$1" "$2" "$3" >&2
    exit 1
  fi
}

# The copy is moved before it is used, so it can hold no path of its own.
cmake --install "$1" --prefix "$work/staged" >/dev/null
mv "$work/staged" "$work/prefix"
cd "$work"
library=$(find "$work/prefix" -name libkirsch.so)
libdir=$(dirname "$library")

symbols=$(nm --dynamic --defined-only --demangle "$library" | cut -d' ' -f3-)
public='^((typeinfo|typeinfo name|vtable) for )?kirsch(::|_)'
expect "symbols of other libraries" "" "$(grep -vE "$public" <<<"$symbols" || true)"
expect "internal symbols" "" "$(grep -E "${public}core::" <<<"$symbols" || true)"
expect "installed headers" "kirsch" "$(ls prefix/include)"

cmake -S "$consumer" -B with_cmake -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build with_cmake

mkdir with_pkg_config
read -ra flags <<<"$(PKG_CONFIG_PATH="$libdir/pkgconfig" pkg-config --cflags --libs kirsch) -Wl,-rpath,$libdir"
"${CC:-cc}" -std=c11 -Wall -Wpedantic -Werror "$consumer/multiply.c" "${flags[@]}" -o with_pkg_config/from_c
"${CXX:-c++}" -std=c++20 -Wall -Werror "$consumer/multiply.cc" "${flags[@]}" -o with_pkg_config/from_cpp

for program in with_{cmake,pkg_config}/from_{c,cpp}; do
  expect "$program" $'7 8 16 17\nrefused' "$("./$program")"
done

"${CC:-cc}" -std=c11 -Wall -Wpedantic -Werror "$examples/matmul.c" "${flags[@]}" -o matmul
"${CXX:-c++}" -std=c++20 -Wall -Werror "$examples/dense.cc" "${flags[@]}" -o dense
./matmul >matmul.txt
./dense >dense.txt
expect "examples/matmul.c" $'4 5\n10 11' "$(cat matmul.txt)"
expect "examples/dense.cc" "y[3, 127] = 256" "$(tail -n 1 dense.txt)"

table=$(prefix/bin/kirsch matmul 8 4 8 --target toy)
expect "the installed program's cost" "3200 = " "$(grep -o '3200 = ' <<<"$table")"
