"""The manylinux wheel: compiled against glibc 2.28, with its libraries and gpgv in libexec/envbuild."""

from __future__ import annotations

import json
import os
import re
import shutil
from pathlib import Path

from . import licences
from .commands import BuildError, compile_envbuild, environment, for_make, run
from .defaults import portable_defaults
from .pack import write_wheel
from .toolchain import TARGET, install_debs, install_libraries, install_once, install_tools

PLATFORM = "manylinux_2_28_x86_64"
GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libresolv.so.2"}
LOADER = "ld-linux-x86-64.so.2"
# Not lib, which `pip install --target` drops. The second is the same folder in the unzipped wheel.
RUN_PATH = "$ORIGIN/../libexec/envbuild:$ORIGIN/../data/libexec/envbuild"


def zlib_ng_stub(work: Path, libraries: Path, env: dict[str, str]) -> Path:
    """Its functions with no symbol versions, to link against: auditwheel takes ZLIB_NG_2.0.0 for a version of the
    system's zlib. The wheel holds the very library, so the versions would protect nothing."""
    stub, source = work / "zlib-ng-stub.so", work / "zlib-ng-stub.c"
    exported = run(f"{TARGET}-nm", "--dynamic", "--defined-only", libraries / "lib/libz-ng.so", env=env)
    source.write_text("".join(f"void {name}(void) {{}}\n" for name in set(re.findall(r" T (zng_\w+)", exported))))
    run(f"{TARGET}-gcc", "-shared", "-fPIC", "-nostdlib", "-Wl,-soname,libz-ng.so.2", source, "-o", stub, env=env)
    return stub


def make_variables(libraries: Path, debian: Path, zlib_ng: Path) -> dict[str, str]:
    debian_include, debian_lib = debian / "usr/include", debian / "usr/lib/x86_64-linux-gnu"
    return {
        "CC": f"{TARGET}-gcc",
        "AR": f"{TARGET}-ar",
        "CFLAGS": "-O2",
        "CPPFLAGS": f"-DWITH_ZLIB_NG -isystem {libraries}/include -isystem {debian_include} "
        f"-isystem {debian_include}/x86_64-linux-gnu",
        "LDFLAGS": f"-L{libraries}/lib -Wl,-rpath-link,{libraries}/lib -Wl,--as-needed,-z,relro,-z,now",
        # Statically, libarchive brings only the formats that we name, and so neither libxml2 nor ICU.
        "LIBS": f"-lcurl -l:libarchive.a -l:liblzma.a -lbz2 -l:libyaml.a -lcrypto -ldeflate {zlib_ng} -liconv",
        "VERIFY_LIBS": " ".join(f"{debian_lib}/lib{name}.a" for name in ("jansson", "nettle", "iberty"))
        + " -lzstd -l:liblz4.a -lz -lm -pthread",
    }


def carry(file: Path, to: Path, run_path: str, libraries: Path, private: Path, env: dict[str, str]) -> None:
    """Copies a program or library to `to`, and all that it loads into `private`."""
    to.parent.mkdir(parents=True, exist_ok=True)
    run(f"{TARGET}-strip", "--strip-unneeded", file, "-o", to, env=env)
    # DT_RPATH, since LD_LIBRARY_PATH would come before DT_RUNPATH, and it often names another OpenSSL.
    run("patchelf", "--force-rpath", "--set-rpath", run_path, to, env=env)
    for name in run("patchelf", "--print-needed", to, env=env).split():
        if name in GLIBC or name == LOADER or (private / name).exists():
            continue
        if not (libraries / "lib" / name).exists():
            raise BuildError(f"'{file.name}' needs '{name}', which no package of pins.txt holds")
        carry(libraries / "lib" / name, private / name, "$ORIGIN", libraries, private, env)


def confirm_tag(wheel: Path, tools: Path, env: dict[str, str]) -> None:
    report = json.loads(run(tools / "bin/python", "-m", "auditwheel", "show", "--json", wheel, env=env))
    tag = report["overall_tag"]
    if not tag.startswith("manylinux_2_") or int(tag.split("_")[2]) > int(PLATFORM.split("_")[2]):
        raise BuildError(f"auditwheel allows it only the tag {tag}; see: auditwheel show {wheel}")


def build(work: Path, out: Path) -> Path:
    tools = install_once(work, "tools", install_tools)
    libraries = install_once(work, "libraries", install_libraries)
    env = environment()
    env["PATH"] = os.pathsep.join([str(tools / "bin"), env.get("PATH", os.defpath)])
    env["PIP_ROOT_USER_ACTION"] = "ignore"
    env["NVCC_CCBIN"] = str(tools / f"bin/{TARGET}-g++")
    env.update(portable_defaults(env))
    debian = install_once(work, "debian", lambda folder, debs: install_debs(folder, debs, tools, env["DEFAULT_DEBIAN"]))
    run("sh", "scripts/setup.sh", tools, "wheel", env=env)
    variables = make_variables(for_make(libraries), for_make(debian), for_make(zlib_ng_stub(work, libraries, env)))
    program = compile_envbuild(work / "build", tools, variables, env)

    prefix = work / "prefix"
    shutil.rmtree(prefix, ignore_errors=True)
    private = prefix / "libexec/envbuild"
    carry(program, prefix / "bin/envbuild", RUN_PATH, libraries, private, env)
    carry(libraries / "bin/gpgv", private / "gpgv", "$ORIGIN", libraries, private, env)
    shutil.copy(libraries / "ssl/cacert.pem", private)
    wheel = write_wheel(work, PLATFORM, prefix, licences.collect(tools, libraries, debian))
    confirm_tag(wheel, tools, env)
    return Path(shutil.move(str(wheel), out / wheel.name))
