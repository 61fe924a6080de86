#!/bin/bash
# Runs a shell script in Linux on an Ice Lake that Bochs emulates, and fails unless the script succeeds.
#   test/emulated/in_bochs.sh FOLDER SCRIPT [FILE...]
# The script starts in the current folder, and finds each FILE, and the libraries that it loads, at the same
# path as here. FOLDER keeps the guest's kernel between runs, and the logs of the last one.
# BOCHS names another program, as unpack_bochs.sh writes it, and BOCHS_MODEL another processor, as
# `bochs --help cpu` lists them.
set -euo pipefail
mkdir -p "$1"
folder=$(realpath "$1")
script=$2
files=("${@:3}")
limit_seconds=${EMULATED_SECONDS:-3600}

# The package is only unpacked, since installing it would change how this machine boots.
fetch_kernel() (
  cd "$folder"
  download() {
    apt-get download -qq "$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends: \(linux-image\)/\1/p')"
  }
  rm -f linux-image-*.deb
  if ! download 2>/dev/null; then
    if [ "$(id -u)" = 0 ]; then apt-get update -qq; else sudo apt-get update -qq; fi
    download
  fi
  dpkg-deb --fsys-tarfile linux-image-*.deb | tar -xO --wildcards '*/vmlinuz*' >vmlinuz.part
  rm linux-image-*.deb
  mv vmlinuz.part vmlinuz
)

make_initrd() {
  local root=$scratch/root file
  mkdir -p "$root"/{bin,dev,proc,sys,tmp} "$root$PWD"
  cp /bin/busybox "$root/bin"
  cp "$script" "$root/script"
  for file in "${files[@]}"; do
    realpath --no-symlinks "$file"
    ldd "$file" 2>/dev/null | grep -o '/[^ ]*' || true
  done | sort -u | xargs -r -d '\n' cp -rL --parents -t "$root"
  # The kernel talks on the first serial port and the script on the second. The third gets only its status.
  # Closing a port waits until all is sent.
  cat >"$root/init" <<INIT
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
cd "$PWD"
for port in /dev/ttyS1 /dev/ttyS2; do stty -F \$port 115200 -opost; done
sh -e /script >/dev/ttyS1 2>&1
echo \$? >/dev/ttyS2
poweroff -f
INIT
  chmod +x "$root/init"
  (cd "$root" && find . | cpio --quiet --create --format=newc)
}

make_boot_disc() {
  local disc=$scratch/disc
  mkdir "$disc"
  make_initrd >"$disc/initrd"
  cp "$folder/vmlinuz" /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$disc"
  # Bochs 2.7 gives a wrong size for the compacted XSAVE area, at which Linux would turn AVX off.
  # A panic reboots by a triple fault, which stops Bochs.
  echo "default vmlinuz initrd=initrd console=ttyS0,115200 quiet mitigations=off nokaslr" \
    "clearcpuid=xsaves,xsavec,pku,fsrm panic=-1 reboot=triple" >"$disc/isolinux.cfg"
  xorriso -report_about SORRY -as mkisofs -o "$scratch/boot.iso" -b isolinux.bin -no-emul-boot \
    -boot-load-size 4 -boot-info-table "$disc" 2>"$folder/xorriso.log"
}

[ -f "$folder/vmlinuz" ] || fetch_kernel
scratch=$(mktemp -d)
bochs_pid=""
# Bochs outlives SIGTERM, so the whole group that `timeout` leads is killed.
trap '[ -z "$bochs_pid" ] || kill -KILL -- "-$bochs_pid" || true; rm -rf "$scratch"' EXIT
make_boot_disc
cat >"$scratch/bochsrc" <<RC
cpu: model=${BOCHS_MODEL:-corei7_icelake_u}, ips=200000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
clock: sync=none
romimage: file=\$BXSHARE/BIOS-bochs-latest
vgaromimage: file=\$BXSHARE/VGABIOS-lgpl-latest
ata0-master: type=cdrom, path="$scratch/boot.iso", status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev="$folder/kernel.log"
com2: enabled=1, mode=file, dev="$folder/script.log"
com3: enabled=1, mode=file, dev="$scratch/status"
display_library: term
sound: driver=dummy
speaker: enabled=0
log: /dev/null
panic: action=fatal
RC
bochs=("${BOCHS:-bochs}" -q -f "$scratch/bochsrc")
# Debian 12's Bochs starts in its debugger.
printf 'continue\nquit\n' >"$scratch/debugger"
[ -n "${BOCHS:-}" ] || bochs+=(-rc "$scratch/debugger")
truncate --size=0 "$folder/kernel.log" "$folder/script.log" "$scratch/status"

TERM=vt100 timeout --signal=KILL "$limit_seconds" "${bochs[@]}" </dev/null >"$folder/bochs.log" 2>&1 &
bochs_pid=$!
tail --lines=+1 --follow --pid="$bochs_pid" "$folder/script.log"
bochs_pid=""

status=$(cat "$scratch/status")
if [ -z "$status" ]; then
  tail "$folder/kernel.log" >&2
  echo "The guest died, or took over $limit_seconds seconds (EMULATED_SECONDS); see the logs in $folder" >&2
  exit 1
fi
exit "$status"
