"""Signatures, dates, suites and snapshots."""

import shutil
import time
from email.utils import formatdate

import pytest
from support.debs import Deb, tiny_packages, write_suite
from support.images import snapshot
from support.server import Server

DAY = 86400


@pytest.fixture
def signer(signers):
    return signers[0]


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "mirror" / "debian"


def source(archive, **options):
    return {"sources": {"apt": {"url": archive.as_uri(), **{key: str(value) for key, value in options.items()}}}}


def dated(days, **fields):
    return {"Date": formatdate(time.time() + days * DAY, usegmt=True), **fields}


def apt_settings(tmp_path, text):
    (tmp_path / "apt.conf").write_text(f'Dir::Etc "{tmp_path}/no-apt";\n{text}\n')
    return {"APT_CONFIG": tmp_path / "apt.conf"}


def test_a_signed_archive_serves_and_no_host_reaches_the_lock(workspace, archive, signer):
    signer.sign(write_suite(archive, tiny_packages(), release={"Date": "Tue, 02 Jun 2020 10:00:00 +0200"}))
    result = workspace.lock(source(archive, key=signer.key))
    assert workspace.locked["base-date"] == "2020-06-02T08:00:00Z"
    assert "lacks security updates" in result.stderr
    assert str(archive) not in str(workspace.locked)


def test_an_armoured_key_and_a_detached_signature_serve(workspace, archive, signer, tmp_path):
    release = write_suite(archive, tiny_packages())
    signer.gpg("-u", signer.name, "--detach-sign", "-o", release.with_suffix(".gpg"), release)
    (tmp_path / "key.asc").write_bytes(signer.gpg("--armor", "--export", signer.name))
    workspace.lock(source(archive, key="key.asc"))
    release.write_text(release.read_text() + "Label: changed\n")
    assert "does not match" in workspace.lock(source(archive, key="key.asc"), "--upgrade", status=4).stderr


@pytest.mark.parametrize("carried", ["libexec/envbuild", "data/libexec/envbuild"], ids=["installed", "unzipped"])
def test_the_gpgv_that_the_wheel_brings_needs_no_path(workspace, envbuild, archive, signer, tmp_path, carried):
    signer.sign(write_suite(archive, tiny_packages()))
    for folder in ("bin", carried):
        (tmp_path / folder).mkdir(parents=True)
    envbuild.binary = shutil.copy(envbuild.binary, tmp_path / "bin")
    envbuild.env["PATH"] = "/nonexistent"
    assert "install the package gpgv" in workspace.lock(source(archive, key=signer.key), status=5).stderr
    shutil.copy(shutil.which("gpgv"), tmp_path / carried)
    workspace.lock(source(archive, key=signer.key))


def test_one_known_key_among_several_is_enough(workspace, archive, signers):
    signers[0].sign(write_suite(archive, tiny_packages()), "-u", signers[1].name)
    workspace.lock(source(archive, key=signers[0].key))
    assert workspace.versions["libc6"] == "2.36-9"


def test_an_unknown_key_is_refused(workspace, archive, signers):
    signers[1].sign(write_suite(archive, tiny_packages()))
    assert "signed by the unknown key" in workspace.lock(source(archive, key=signers[0].key), status=4).stderr
    assert "signed by the unknown key" in workspace.lock(source(archive), status=4).stderr


def test_a_changed_text_is_refused(workspace, archive, signer):
    signed = signer.sign(write_suite(archive, tiny_packages()))
    signed.write_text(signed.read_text().replace("Components: main", "Components: evil"))
    assert "signature does not match" in workspace.lock(source(archive, key=signer.key), status=4).stderr


@pytest.mark.parametrize("place", ["before", "after"])
def test_text_outside_the_signature_never_counts(workspace, archive, signer, place):
    signed = signer.sign(write_suite(archive, tiny_packages()))
    forged = write_suite(archive, tiny_packages(glibc="2.99")).read_text()
    signed.write_text(f"{forged}\n{signed.read_text()}" if place == "before" else f"{signed.read_text()}\n{forged}")
    assert "Packages.xz" in workspace.lock(source(archive, key=signer.key), status=4).stderr


def test_another_suites_release_is_refused(workspace, archive, signer):
    signer.sign(write_suite(archive, tiny_packages(), release={"Suite": "oldstable", "Codename": "bullseye"}))
    assert "belongs to 'bullseye'" in workspace.lock(source(archive, key=signer.key), status=4).stderr


def test_an_unsigned_archive_must_be_trusted(workspace, archive):
    write_suite(archive, tiny_packages())
    assert "trusted: true" in workspace.lock(source(archive), status=4).stderr
    assert "security" not in workspace.lock(source(archive, trusted="true")).stderr


def test_a_trusted_archive_needs_no_key_for_its_inrelease(workspace, archive, signer):
    signer.sign(write_suite(archive, tiny_packages()))
    workspace.lock(source(archive, trusted="true"))
    assert workspace.locked["glibc"] == "2.36"


@pytest.mark.parametrize(
    ("fields", "message", "setting"),
    [
        (dated(-9, **{"Valid-Until": dated(-2)["Date"]}), "expired on", 'Acquire::Check-Valid-Until "false";'),
        (dated(-9, **{"Valid-Until": dated(-2)["Date"]}), "expired on", 'Acquire { Check-Date "no"; };'),
        (dated(2), "in the future", 'Acquire::Check-Date "false";'),
    ],
    ids=["expired", "expired, no dates", "future"],
)
def test_dates_are_checked_unless_apt_is_told_not_to(workspace, archive, signer, tmp_path, fields, message, setting):
    signer.sign(write_suite(archive, tiny_packages(), release=fields))
    keys = source(archive, key=signer.key)
    assert message in workspace.lock(keys, status=4).stderr
    workspace.lock(keys, env=apt_settings(tmp_path, setting))


@pytest.mark.parametrize("fault", ["expired on", "signed by the unknown key"])
def test_a_refused_release_leaves_the_earlier_build_and_lock(workspace, archive, signers, fault):
    packages = [*tiny_packages(), Deb("git")]
    signers[0].sign(write_suite(archive, packages))
    with Server(archive) as server:
        keys = {"sources": {"apt": {"url": server.url, "key": str(signers[0].key)}}}
        upgraded = workspace.build(keys | {"system": ["git"]}).json["image"]
        workspace.build(keys)
        earlier = workspace.locked, snapshot(workspace.output)
        expired = dated(-9, **{"Valid-Until": dated(-2)["Date"]}) if fault == "expired on" else None
        signers[0 if expired else 1].sign(write_suite(archive, packages, release=expired))
        assert fault in workspace.build(keys | {"system": ["git"]}, status=4).stderr
        assert (workspace.locked, snapshot(workspace.output)) == earlier
        signers[0].sign(write_suite(archive, packages))
        assert workspace.build(keys | {"system": ["git"]}).json["image"] == upgraded


def test_security_updates_come_from_the_archive_beside(workspace, archive):
    write_suite(archive, tiny_packages())
    write_suite(archive, [Deb("libc6", "2.36-9+deb12u1")], "bookworm-updates")
    fixed = Deb("libc6", "2.36-9+deb12u2", {"/usr/lib/fixed": "yes"})
    write_suite(archive.with_name("debian-security"), [fixed], "bookworm-security")
    workspace.build(source(archive, trusted="true"))
    assert (workspace.rootfs / "usr/lib/fixed").read_text() == "yes"


def test_backports_serve_only_where_nothing_else_does(workspace, archive):
    write_suite(archive, [*tiny_packages(), Deb("old", "1")])
    write_suite(archive, [Deb("old", "2"), Deb("new", "2")], "bookworm-backports", release={"NotAutomatic": "yes"})
    apt = {"url": archive.as_uri(), "trusted": True, "suites": ["bookworm", "bookworm-backports"]}
    workspace.lock({"sources": {"apt": apt}, "system": ["old", "new"]})
    assert (workspace.versions["old"], workspace.versions["new"]) == ("1", "2")


def test_a_flat_repository_adds_packages(workspace, tiny_base, archive):
    release = write_suite(archive, [Deb("extra", files={"/opt/extra": "here"})])
    shutil.copy(next(archive.rglob("Packages.xz")), archive)
    listed = next(line for line in release.read_text().splitlines() if line.endswith(".xz"))
    (archive / "Release").write_text(f"SHA256:\n{listed.rpartition(' ')[0]} Packages.xz\n")
    flat = {"url": archive.as_uri(), "trusted": True, "suites": ["./"]}
    workspace.build({"sources": {"apt": [{"url": tiny_base.url, "trusted": True}, flat]}, "system": ["extra"]})
    assert (workspace.rootfs / "opt/extra").read_text() == "here"


def test_a_wrong_distribution_or_architecture_is_named(workspace, tiny_base):
    assert "has no suite 'noble'" in workspace.lock({**tiny_base.keys(), "base": "ubuntu:24.04"}, status=4).stderr
    other = "arm64" if "amd64" in str(next(tiny_base.root.rglob("Packages.xz"))) else "amd64"
    refused = workspace.lock({**tiny_base.keys(), "platform": f"linux/{other}"}, status=3)
    assert f"has no packages for {other}" in refused.stderr


def test_a_second_lock_needs_no_index_and_works_offline(workspace, archive):
    write_suite(archive, tiny_packages())
    with Server(archive) as server:
        keys = {"sources": {"apt": {"url": server.url, "trusted": True}}}
        workspace.build(keys)
        workspace.lock(keys, "--upgrade")
        assert len(server.asked("*Packages*")) == 1
    workspace.build({**keys, "system": ["dash"]}, "--offline")


def test_a_package_that_left_the_mirror_comes_from_the_snapshot(workspace, archive, tmp_path):
    write_suite(archive, tiny_packages(), release={"Date": "Tue, 02 Jun 2020 10:00:00 UTC"})
    write_suite(archive.with_name("debian-security"), [Deb("libc6", "2.36-10")], "bookworm-security")
    keys = source(archive, trusted="true")
    workspace.lock(keys)
    snapshots = tmp_path / "snapshots"
    kept = snapshots / "debian-security/20200603T100000Z"
    kept.mkdir(parents=True)
    shutil.move(archive.with_name("debian-security") / "pool", tmp_path)

    with Server(snapshots) as server:
        failure = workspace.build(keys, "--source", f"apt-snapshot={server.url}", status=4).stderr
        assert "no apt mirror or snapshot has 'libc6_2.36-10_" in failure and "--upgrade-package libc6" in failure
        shutil.move(tmp_path / "pool", kept)
        workspace.build(keys, "--locked", "--source", f"apt-snapshot={server.url}")
    assert "Version: 2.36-10\n" in (workspace.rootfs / "var/lib/dpkg/status").read_text()


def test_as_of_takes_the_snapshot_of_that_day(workspace, archive, signer, tmp_path):
    signer.sign(write_suite(archive, tiny_packages(), release=dated(0)))
    then = {"Date": "Mon, 01 Jun 2020 20:00:00 UTC", "Valid-Until": "Mon, 08 Jun 2020 20:00:00 UTC"}
    past = tmp_path / "snapshots/debian/20200602T000000Z"
    signer.sign(write_suite(past, tiny_packages(glibc="2.31"), release=then))
    options = ("--source", f"apt-snapshot={past.parent.parent.as_uri()}")
    keys = source(archive, key=signer.key)

    workspace.lock({**keys, "as-of": "2020-06-01"}, *options)
    assert (workspace.locked["glibc"], workspace.locked["base-date"]) == ("2.31", "2020-06-01T20:00:00Z")
    workspace.lock({**keys, "as-of": "2020-07-01"}, "--upgrade", *options)
    assert workspace.locked["glibc"] == "2.36"
    assert "as-of was not applied to the base" in workspace.locked["notes"][0]
