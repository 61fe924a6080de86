#!/bin/bash
# Unpacks Debian 13's Bochs 3.0, whose processors include some with AVX-VNNI, and writes FOLDER/bochs to start it.
#   test/emulated/unpack_bochs.sh FOLDER
# It needs a newer C library than Debian 12's, so it comes with all its libraries, and nothing is installed.
set -euo pipefail
mkdir -p "$1"
cd "$1"
[ ! -x bochs ] || exit 0

mkdir -p apt/lists/partial apt/cache/archives/partial
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main" >apt/sources.list
private=(-o Dir::Etc::SourceList="$PWD/apt/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$PWD/apt/lists"
  -o Dir::Cache="$PWD/apt/cache" -o Dir::State::Status=/dev/null -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1)
apt-get -qq "${private[@]}" update
apt-get -qq "${private[@]}" install --download-only --no-install-recommends bochs bochs-term bochsbios vgabios
for archive in apt/cache/archives/*.deb; do dpkg-deb --extract "$archive" .; done
rm -r apt

cat >bochs <<'START'
#!/bin/sh
usr=$(dirname "$(realpath "$0")")/usr
lib=$usr/lib/x86_64-linux-gnu
export BXSHARE="$usr/share/bochs" LTDL_LIBRARY_PATH="$lib/bochs/plugins"
exec "$lib/ld-linux-x86-64.so.2" --library-path "$lib:$lib/pulseaudio" "$usr/bin/bochs-bin" "$@"
START
chmod +x bochs
