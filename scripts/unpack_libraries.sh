#!/bin/sh
# Usage: scripts/unpack_libraries.sh FOLDER [ARCHITECTURE]
# Unpacks the distribution's packages of the libraries that Kirsch is built on into FOLDER, without root.
# apt checks their signatures as it does for any install. CMake calls this when pip builds the package.
set -eu
architecture=${2:-$(dpkg --print-architecture)}
lists=$(dirname "$0")/packages/libraries
packages=$(cat "$lists.txt" && { [ ! -f "$lists.$architecture.txt" ] || cat "$lists.$architecture.txt"; })
mkdir -p "$1/apt/lists/partial" "$1/apt/cache"
cd "$1"
[ ! -f unpacked ] || exit 0

# Private package lists, since the system's may be empty and only root can refresh them.
private="-o Dir::State::Lists=$PWD/apt/lists -o Dir::Cache=$PWD/apt/cache -o APT::Sandbox::User=$(id -un)"
private="$private -o Dir::State::Status=/dev/null -o APT::Architecture=$architecture -o APT::Architectures=$architecture"
# shellcheck disable=SC2086
{
  apt-get -qq $private update
  # The shared libraries and Zycore's headers are in packages of their own, some with a version in the name.
  companions=$(apt-cache $private depends --important --recurse $packages | grep -E '^lib(fmt|zy|sqlite|hwloc|udev|cap2$)' | sort -u)
  apt-get -qq $private download $packages $companions
}
for archive in ./*.deb; do dpkg-deb --extract "$archive" .; done
rm -r ./*.deb apt
touch unpacked
