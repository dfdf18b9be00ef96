"""`slim` drops the device code that none of the GPUs can run, where the licence allows it, and says so everywhere."""

import json
import struct
import subprocess

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from support.images import Output, noise
from support.nvcc import real_nvcc
from support.trees import EXTENSION, container, entry
from support.wheels import record_line

BSD = "Ours\r\n Redistribution and use in source and binary forms, with or without\r\n\tmodification, are permitted"
EULA = "End User License Agreement\n" + "Terms.\n" * 2000 + BSD
NAME, MODULE = "flash-attn", f"flash_attn/{EXTENSION}"
INFO = "flash_attn-1.0.dist-info"
MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)


def containers(content):
    """{offset: "sm_80 compute_90"}, read without envbuild."""
    found, start = {}, content.find(MAGIC)
    while start >= 0:
        at, names = start + 16, []
        end = at + struct.unpack_from("<Q", content, start + 8)[0]
        while at < end:
            kind, _, header, payload, sm, flags = struct.unpack_from("<HHIQ12xI8xQ", content, at)
            suffix = "a" if flags & 0x100000 else "f" if flags & 0x200000 else ""
            names.append(f"{ {1: 'compute', 2: 'sm'}.get(kind, 'other') }_{sm}{suffix}")
            at += header + payload
        assert at == end
        found[start] = " ".join(names)
        start = content.find(MAGIC, end)
    return found


def publish(project, library, name=NAME, licence=BSD, more=None):
    module = name.replace("-", "_")
    files = {f"{module}/__init__.py": "from . import _C\n", f"{module}/{EXTENSION}": library, **(more or {})}
    project.index.add(name, files=files | ({f"{module}-1.0.dist-info/licenses/LICENSE": licence} if licence else {}))
    return library


def kernels(tree, *targets, section=".nv_fatbin", **options):
    return tree.library(sections={section: b"".join(container(each, **options) for each in targets)})


def build(project, *gpus, output="out", **keys):
    return project.build(output=output, **{"packages": [NAME], "slim": True, "gpus": gpus or ["H100"], **keys})


def size_of(output, name=NAME):
    size = json.loads((output.folder / "report.json").read_text())["size"]
    return next(package for package in size["packages"] if package["name"] == name)


def coverage_findings(envbuild, output, *flags):
    report = envbuild("verify", output.folder, "--static", "--json", *flags, status=None).json
    return [finding for finding in report["findings"] if finding["check"] == "gpu-coverage"]


EVERY = "sm_75 sm_80 sm_86 sm_89 sm_90 sm_90a sm_100 sm_100a sm_100f sm_103a sm_120 compute_120"
KEPT = {
    "A6000": {EVERY: "sm_80 sm_86", "compute_80 sm_80": "sm_80", "sm_80 compute_86": "sm_80 compute_86", "sm_90a": ""},
    "H100": {
        EVERY: "sm_90 sm_90a",
        "sm_80 compute_75 compute_80 compute_100": "compute_75 compute_80",
        "compute_80 compute_90 sm_90": "sm_90",
        "compute_90a sm_90": "compute_90a sm_90",
    },
    "B300": {EVERY: "sm_100 sm_100f sm_103a", "compute_100a compute_100f sm_100a": "compute_100f"},
    "A100 sm_120": {EVERY: "sm_80 sm_120", "sm_80 sm_90 compute_90": "sm_80 compute_90"},
    "sm_87": {"sm_75 sm_80 sm_86 sm_89 compute_80": "sm_80 sm_86 compute_80"},
    "sm_130": {EVERY: "compute_120"},
}


@pytest.mark.parametrize("gpus", KEPT)
def test_all_that_the_driver_could_choose_stays_in_place(project, tree, gpus):
    before = publish(project, kernels(tree, *KEPT[gpus]))
    after = (build(project, *gpus.split()).check().site / MODULE).read_bytes()
    expected = bytearray(before)
    for (offset, had), kept in zip(containers(before).items(), KEPT[gpus].values(), strict=True):
        size = len(container(had))
        expected[offset : offset + size] = container(kept).ljust(size, b"\0")
    assert containers(after) == containers(expected) and after == expected


def test_the_records_tell_the_truth_and_the_cache_is_not_mixed_up(project, tree, envbuild):
    before = publish(project, kernels(tree, "sm_80 sm_90 sm_100", body=b".symtab .text.k" + noise(100_000)))
    plain = build(project, output="plain", slim=False)
    slim = build(project).check()
    assert (plain.check().site / MODULE).read_bytes() == before
    assert "slim" not in size_of(plain) and not (plain.site / INFO / "envbuild-slim.json").exists()
    assert size_of(slim)["slim"] == {"dropped-bytes": 2 * len(entry("sm_80", body=bytes(100_015))), "left": []}
    assert sum(plain.layers.values()) - sum(slim.layers.values()) > 80_000
    assert "slim: dropped device code from flash-attn (200" in slim.log

    record = (slim.site / INFO / "RECORD").read_text()
    for path in MODULE, f"{INFO}/envbuild-slim.json":
        assert record_line(path, (slim.site / path).read_bytes()) in record

    text = (slim.folder / "sbom.json").read_text()
    assert JsonStrictValidator(SchemaVersion.V1_5).validate_str(text) is None
    (changed,) = [component for component in json.loads(text)["components"] if "pedigree" in component]
    (locked,) = [package for package in json.loads(project.lock.read_text())["packages"] if package["name"] == NAME]
    assert "hashes" not in changed and changed["pedigree"]["ancestors"][0]["hashes"][0]["content"] == locked["sha256"]
    assert changed["pedigree"]["notes"].endswith(f"for sm_90 in: {MODULE}")
    assert "pedigree" not in (plain.folder / "sbom.json").read_text()

    again = project.build("--locked", output="again")
    assert (again.site / MODULE).stat().st_ino == (slim.site / MODULE).stat().st_ino
    assert project.build("--cache", envbuild.directory / "empty", "-j1", output="cold").digest == slim.digest
    assert list(containers((build(project, "A100", output="other").site / MODULE).read_bytes()).values()) == ["sm_80"]


def test_another_gpu_is_told_that_slim_took_its_code(project, tree, envbuild):
    publish(project, kernels(tree, "sm_80 sm_90 sm_100", "sm_80 compute_80"))
    output = build(project)
    assert coverage_findings(envbuild, output, "--gpu=H200") == []
    (finding,) = coverage_findings(envbuild, output, "--gpu=B200")
    assert (finding["code"], finding["severity"]) == ("no-kernel-image", "error")
    assert finding["message"] == "flash-attn 1.0 lost its code for B200 (sm_100): `slim` kept only what runs on sm_90."
    assert finding["fix"] == "Add B200 to `gpus` and build again, or set `slim: false` in the manifest."
    assert "slim" not in coverage_findings(envbuild, output, "--gpu=T4")[0]["message"]


@pytest.mark.parametrize(
    ("targets", "code"),
    [
        (["sm_75 sm_80"] * 3, "no-kernel-image"),
        (["sm_70 sm_80 sm_100"] * 5 + ["compute_75"], "no-kernel-image"),
        (["sm_70 sm_80 sm_100 compute_80@9.0"] * 5 + ["sm_90"], "ptx-too-new"),
    ],
)
def test_it_does_not_hide_that_a_gpu_was_never_served(project, tree, envbuild, targets, code):
    publish(project, kernels(tree, *targets))
    plain, slim = (
        coverage_findings(envbuild, build(project, slim=flag, output=f"slim-{flag}"), "--driver=570")
        for flag in (False, True)
    )
    assert slim == plain and [(finding["code"], finding["severity"]) for finding in slim] == [(code, "error")]


def test_what_may_not_be_changed_is_left_and_named(project, tree):
    library = kernels(tree, "sm_80 sm_90")
    (tree.scratch / "code.bin").write_bytes(container("sm_80 sm_90"))
    static = tree.link(["cudnnCreate: .byte 0", '.section .nv_fatbin,"a"', '.incbin "code.bin"'], "static.so")
    unknown = bytearray(container("sm_80 sm_90 sm_100"))
    unknown[16] = 0x40
    unchanged = {
        "flash_attn/libcublas-1a2b.so.12": library,
        "flash_attn/static.so": static,
        "flash_attn/damaged.so": tree.library(sections={".nv_fatbin": container("sm_80 sm_90") + b"junk"}),
        "flash_attn/unknown.so": tree.library(sections={".nv_fatbin": bytes(unknown)}),
        "flash_attn/data.so": kernels(tree, "sm_80 sm_90", section=".rodata"),
        "flash_attn/cut.so": library[:-100],
        "flash_attn/libkernels.a": b"!<arch>\n" + library,
    }
    publish(project, library, more=unchanged)
    reasons = {
        "nvidia-cublas": (BSD, "NVIDIA's licence forbids changes"),
        "nvidia-nccl-cu12": (EULA, "its LICENSE says 'End User License Agreement'"),
        "nvidia-nccl-cu11": (EULA.removeprefix("End"), "its licence file is not the BSD licence"),
        "vllm": (None, "it carries no licence file"),
        "other": (BSD, "no licence that allows changes is listed in slim.txt"),
    }
    for name, (licence, _) in reasons.items():
        publish(project, library, name, licence)
    output = build(project, packages=[NAME, *reasons])
    for name, (_, reason) in reasons.items():
        assert (output.site / name.replace("-", "_") / EXTENSION).read_bytes() == library
        assert size_of(output, name)["slim"]["left"] == [{"reason": reason}]
        assert any(name in line and line.endswith(reason) for line in output.log.splitlines())
    assert {path: (output.site / path).read_bytes() for path in unchanged} == unchanged
    assert {item["file"].split("/")[1]: item["reason"] for item in size_of(output)["slim"]["left"]} == {
        "libcublas-1a2b.so.12": "NVIDIA's licence forbids changes",
        "static.so": "cuDNN is linked into it, and NVIDIA's licence forbids changes",
        "damaged.so": "its device code is damaged",
    }
    assert (output.site / MODULE).read_bytes() != library


def test_a_users_row_adds_a_package_but_none_of_nvidias(project, tree, envbuild):
    library = kernels(tree, "sm_80 sm_90")
    for name in "other", "nvidia-cublas":
        publish(project, library, name)
    (envbuild.directory / "slim.txt").write_text("package | * | BSD\n")
    envbuild.env["ENVBUILD_DATA"] = str(envbuild.directory)
    output = build(project, packages=["other", "nvidia-cublas"])
    assert list(containers((output.site / "other" / EXTENSION).read_bytes()).values()) == ["sm_90"]
    assert (output.site / "nvidia_cublas" / EXTENSION).read_bytes() == library


def device_link(tree, *codes):
    (tree.scratch / "a.cu").write_text("__device__ int table; __global__ void f(int *a) { *a = table; }")
    nvcc = [real_nvcc(), "-allow-unsupported-compiler", "-rdc=true", "-Xcompiler=-fPIC"]
    nvcc += [f"-gencode=arch={code}" for code in codes]
    for step in ["-c", "a.cu"], ["-shared", "-cudadevrt=none", "a.o", "-o", "a.so"]:
        subprocess.run(nvcc + step, cwd=tree.scratch, check=True)
    return (tree.scratch / "a.so").read_bytes()


def test_a_gpu_that_only_the_inputs_of_a_link_served_is_told_of_slim(project, tree, envbuild):
    publish(project, device_link(tree, "compute_80,code=sm_80", "compute_90,code=[sm_90,compute_90]"))
    output = build(project, "A100")
    assert "`slim` kept only what runs on sm_80" in coverage_findings(envbuild, output, "--gpu=B200")[0]["message"]
    assert "slim" not in coverage_findings(envbuild, output, "--gpu=T4")[0]["message"]
    assert coverage_findings(envbuild, build(project, "H100"), "--gpu=B200") == []


def test_a_device_link_can_still_be_repeated(project, tree):
    linked = device_link(tree, "compute_80,code=[sm_80,compute_80]", "compute_100,code=sm_100")
    unlinked = (tree.scratch / "a.o").read_bytes()
    before = publish(project, linked, more={"flash_attn/a.so.o": unlinked})
    result_and_input = {"H100": [{"sm_80", "sm_100"}, {"compute_80"}], "A6000": [{"sm_80"}, {"sm_80", "compute_80"}]}
    for gpu, kept in result_and_input.items():
        site = build(project, gpu, output=gpu).site
        after = containers((site / MODULE).read_bytes())
        assert list(after) == list(containers(before)) and [set(names.split()) for names in after.values()] == kept
        assert (site / "flash_attn/a.so.o").read_bytes() == unlinked


@pytest.mark.parametrize("packed", [False, True], ids=["listed", "packed"])
def test_a_bug_report_brings_back_what_slim_left(project, tree, envbuild, packed):
    publish(project, kernels(tree, "sm_80 sm_90 sm_100"))
    output = build(project)
    sources = ["--source", f"pypi={project.index.url}", "--source", f"apt={project.base.url},trusted"]
    packing = ["--pack", NAME] if packed else []
    envbuild("capture", output.folder, "--static", "--gpu=B200", "-o", "bug.tar", *packing, *sources, status=None)
    result = envbuild("reproduce", "bug.tar", "--static", "--json", "-o", "again", *sources, status=1).json
    assert result["reproduced"] and [finding["code"] for finding in result["same"]] == ["no-kernel-image"]
    again = Output(envbuild.directory / "again")
    for path in MODULE, f"{INFO}/envbuild-slim.json":
        assert (again.site / path).read_bytes() == (output.site / path).read_bytes()


def test_slim_needs_gpus(project):
    assert "'slim' keeps the device code of those GPUs alone" in project.refuse(2, slim=True, gpus=[])


def test_a_build_gives_its_size_by_package(project, envbuild):
    project.index.add("large", files={"large/data": bytes(17 << 20) + noise(1 << 20)})
    project.index.add("small")
    output = project.build(packages=["large", "small"])
    size = envbuild(*project.arguments("--json")).json["size"]
    assert size["compressed"] == sum(output.layers.values()) == sum(each["compressed"] for each in size["packages"])
    assert size["unpacked"] == sum(each["unpacked"] for each in size["packages"])
    assert size["unpacked"] == sum(member.size for member, _ in output.members())
    large = size_of(output, "large")
    assert large["compressed"] in output.layers.values() and not large["estimated"] and large["unpacked"] > 18 << 20
    assert "the image takes" in output.log and " kB  large 1.0\n" in output.log and "slim" not in output.log.split()
