# Functions for checks in a fresh Debian chroot. Source tools/dev first. They need root.
# shellcheck shell=bash

# make_chroot SUITE FOLDER: a minimal Debian, which reaches packages as this machine does.
make_chroot() {
  ((EUID == 0)) || { echo "A chroot needs root. Run this with sudo." >&2; exit 2; }
  install_packages debootstrap debian-archive-keyring git
  step "Installing Debian $1 in $2"
  rm -rf --one-file-system "$2"
  mkdir -p "$2"
  debootstrap --variant=minbase "$1" "$2" ${NPUSIM_DEBIAN_MIRROR:+"$NPUSIM_DEBIAN_MIRROR"} >/dev/null
  cp /etc/ssl/certs/ca-certificates.crt "$2/etc/host-certificates.crt"
}

# copy_sources FOLDER: this checkout's files, committed or not, as /npusim.
copy_sources() {
  mkdir -p "$1/npusim"
  git ls-files -z --cached --others --exclude-standard |
    tar --null --ignore-failed-read -T - -cf - | tar -xf - -C "$1/npusim"
}

# in_chroot FOLDER SCRIPT: its mounts are private, and end with it.
in_chroot() {
  # shellcheck disable=SC2016
  unshare --mount --pid --fork --kill-child bash -c '
    mount --rbind /dev "$0/dev" && mount -t proc proc "$0/proc" &&
      exec chroot "$0" env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin \
        PIP_CERT=/etc/host-certificates.crt CI="${CI:-OFF}" bash -euo pipefail -c "$1"' "$1" "$2"
}
