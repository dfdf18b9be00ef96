#!/bin/sh
# Packs an installed tree as a Debian package. Usage: make-deb.sh TREE OUTPUT_DIR
set -eu
tree=$(realpath "$1")
version=$("$tree/usr/bin/envbuild" --version | cut -d ' ' -f 2)

# dpkg-shlibdeps insists on a source package around it.
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
mkdir "$source/debian"
touch "$source/debian/control"
libraries=$(cd "$source" && dpkg-shlibdeps -O "$tree/usr/bin/envbuild" 2>/dev/null | sed 's/^shlibs:Depends=//')
[ -n "$libraries" ] || { echo "dpkg-shlibdeps found no dependencies: is dpkg-dev installed?" >&2; exit 1; }

install -d "$tree/DEBIAN"
cat >"$tree/DEBIAN/control" <<CONTROL
Package: envbuild
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEB_MAINTAINER:-The envbuild project}
Section: devel
Priority: optional
Installed-Size: $(du -sk "$tree/usr" | cut -f 1)
Depends: $libraries, gpgv, ca-certificates
Recommends: git, squashfs-tools
Description: build GPU environments and prove that they work
 Turns a manifest into a rootfs and an OCI image, and finds missing symbols,
 wrong libraries and absent GPU code before they fail at run time.
CONTROL
dpkg-deb --root-owner-group --build "$tree" "$2"
