#!/bin/bash
# check-debian.sh [TARGET...]
#
# Makes a minimal Debian in target/debian, with only make and this machine's Rust, and runs
# `make demo` and `make test` there on the last commit, or else the targets that are given.
# It needs root. DEBIAN_SUITE and DEBIAN_MIRROR choose the release and where it comes from.
set -euo pipefail
[ $# -gt 0 ] || set -- demo test
checkout=$(realpath "$(dirname "$0")/..")
root=$checkout/target/debian

if [ "$(id -u)" != 0 ]; then
    echo "error: debootstrap needs root" >&2
    exit 1
fi
rm -rf --one-file-system "$root"
debootstrap --variant=minbase --include=make,ca-certificates "${DEBIAN_SUITE:-bookworm}" "$root" \
    ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
# It reaches the package servers as this machine does.
cp -L /etc/hosts /etc/resolv.conf "$root/etc"
cp -L /etc/ssl/certs/ca-certificates.crt "$root/etc/trusted.crt"
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
chmod +x "$root/usr/sbin/policy-rc.d"
mkdir "$root/opt/rust" "$root/srv/rankle"
git -C "$checkout" archive HEAD | tar --extract --directory "$root/srv/rankle"

# The mounts end with the namespace. Tests make and enter namespaces too, which a chroot would not allow.
# shellcheck disable=SC2016
unshare --mount bash -ec '
    root=$1
    mount --bind "$root" "$root"
    mount --bind -o ro "$2" "$root/opt/rust"
    for folder in dev proc sys; do mount --rbind /$folder "$root/$folder"; done
    cd "$root"
    pivot_root . mnt
    umount --lazy /mnt
    exec chroot . env -i HOME=/root LANG=C.UTF-8 CI=true \
        PATH=/opt/rust/bin:/usr/sbin:/usr/bin:/sbin:/bin \
        {CARGO_HTTP_CAINFO,PIP_CERT,NODE_EXTRA_CA_CERTS}=/etc/trusted.crt \
        make -C /srv/rankle "${@:3}"
' check-debian "$root" "$(rustc --print sysroot)" "$@"
