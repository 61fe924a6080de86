#!/bin/sh
# Usage: scripts/setup.sh GROUP...
# Installs what is missing of each group: the Debian packages in scripts/packages/GROUP.txt and, for
# this architecture, GROUP.ARCH.txt; and the Python packages in scripts/packages/GROUP.pip, which go into build/venv.
set -eu
cd "$(dirname "$0")/.."

install_system_packages() {
  missing=""
  for package in "$@"; do
    if ! dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed'; then
      missing="$missing $package"
    fi
  done
  [ -n "$missing" ] || return 0
  sudo=""
  [ "$(id -u)" = 0 ] || sudo=sudo
  echo "Installing$missing"
  $sudo apt-get update -qq
  # shellcheck disable=SC2086
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
}

# A copy of the list in the environment records that it has been installed.
install_python_packages() {
  record="build/venv/$(basename "$1")"
  if cmp -s "$1" "$record"; then return 0; fi
  [ -x build/venv/bin/pip ] || python3 -m venv build/venv
  echo "Installing $(xargs <"$1") into build/venv"
  build/venv/bin/python -m pip install --quiet --disable-pip-version-check --requirement "$1"
  cp "$1" "$record"
}

architecture=$(dpkg --print-architecture 2>/dev/null || uname -m | sed s/x86_64/amd64/)
packages=$(for group in "$@"; do
  for list in "scripts/packages/$group.txt" "scripts/packages/$group.$architecture.txt"; do
    [ ! -f "$list" ] || cat "$list"
  done
done | sort -u)
if command -v apt-get >/dev/null; then
  # shellcheck disable=SC2086
  install_system_packages $packages
else
  echo "This system has no apt-get. Assuming that it has the equivalents of: $(echo "$packages" | xargs)" >&2
fi

for group in "$@"; do
  [ ! -f "scripts/packages/$group.pip" ] || install_python_packages "scripts/packages/$group.pip"
done
