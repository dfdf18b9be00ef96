"""The licences of what the portable wheel holds, and where each source is."""

from __future__ import annotations

import json
import re
from pathlib import Path

from .commands import BuildError

HEADING = """\
envbuild is under the MIT licence. This wheel also holds the following, as conda-forge and Debian built them, with only
run paths changed and symbols stripped. Each one's licence is in the folder of its name. To link envbuild with another
version of one, change scripts/wheel_builder/pins.txt in envbuild's source and run `make wheel`.

envbuild-verify, which is part of the program and is copied into every image, is linked statically with glibc, Nettle
and libiberty, all under the LGPL, and with Jansson, zlib, zstd and lz4.

"""

# Where conda-forge's label is not the licence of the part that the wheel holds.
LABELS = {
    "gnupg": "GPL-3.0-or-later",
    "ca-certificates": "MPL-2.0",
    "libgpg-error": "LGPL-2.1-or-later",
    "sysroot_linux-64": "LGPL-2.1-or-later (glibc)",
}
# Texts that a package refers to and leaves out, and another package's copy of each.
BORROWED = {
    "nettle-dev/COPYING.LESSERv3": "gmp/COPYING.LESSERv3",
    "nettle-dev/COPYINGv3": "gnupg/COPYING",
    "libgpg-error/COPYING.LIB": "libiconv/COPYING.LIB",
    "libiberty-dev/COPYING.LIB": "libiconv/COPYING.LIB",
    "sysroot_linux-64/COPYING.LIB": "libiconv/COPYING.LIB",
}
ONLY_FOR_ITS_TEXT = "gmp"


def conda_licences(record_file: Path) -> tuple[str, dict[str, Path]]:
    record = json.loads(record_file.read_text())
    info = Path(record["extracted_package_dir"], "info")
    if not info.is_dir():
        raise BuildError(f"micromamba's cache has lost '{info}'; remove '{record_file.parents[1]}' and build again")
    texts = sorted(path for path in info.glob("licenses/**/*") if path.is_file())
    if not texts:
        raise BuildError(f"the package '{record['name']}' has no licence file")
    recipes = [path for path in (info / "recipe/meta.yaml", info / "recipe/rendered_recipe.yaml") if path.exists()]
    sources = re.findall(r"https?://\S+\.(?:tar\.\w+|tgz|rpm)", "".join(path.read_text() for path in recipes))
    label = LABELS.get(record["name"], record["license"])
    line = f"{record['name']} {record['version']} (conda-forge, build {record['build']}): {label}\n"
    line += f"    source: {sources[0]}\n" if sources else ""
    return line, {f"{record['name']}/{path.relative_to(info / 'licenses')}": path for path in texts}


def collect(tools: Path, libraries: Path, debian: Path) -> dict[str, bytes]:
    notice, files = HEADING, {}
    glibc = tools.glob("conda-meta/sysroot_*.json")  # linked into the verifier
    for record_file in sorted([*libraries.glob("conda-meta/*.json"), *glibc]):
        line, texts = conda_licences(record_file)
        notice += "" if line.startswith(f"{ONLY_FOR_ITS_TEXT} ") else line
        files.update(texts)
    files.update({name: files[lender] for name, lender in BORROWED.items()})
    files = {name: path for name, path in files.items() if not name.startswith(f"{ONLY_FOR_ITS_TEXT}/")}
    for deb in sorted(debian.glob("*.deb")):
        name, version, _ = deb.name.split("_")
        notice += f"{name} {version} (Debian 12)\n    source: apt-get source {name}={version}\n"
        files[f"{name}/copyright"] = debian / f"usr/share/doc/{name}/copyright"
    return {"NOTICE": notice.encode(), **{name: path.read_bytes() for name, path in files.items()}}
