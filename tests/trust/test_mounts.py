"""No removal enters a mount. A bind mount within one filesystem has the same st_dev."""

import pytest
from support.sharing import in_namespace

BUILD = "$envbuild env.yaml --static -o out/a"
REBUILD = "$envbuild rebuild env.yaml --static -o out/a"


@pytest.fixture
def mine(project, namespaces):
    for number in range(40):
        (project.folder / f"mine/{number}/empty").mkdir(parents=True)
        (project.folder / f"mine/{number}/file").write_text("mine")
    before = sorted(project.folder.glob("mine/**/*"))
    yield
    assert sorted(project.folder.glob("mine/**/*")) == before


@pytest.mark.parametrize(
    "place, command",
    [("out/a/rootfs/my data", BUILD), ("out/a/image/blobs/more", BUILD), ("out/a/rootfs/mnt", REBUILD)],
)
def test_an_output_that_holds_a_mount_is_refused(envbuild, first, mine, place, command):
    done = in_namespace(envbuild, f"mkdir -p '{place}' && mount --bind mine '{place}' && {command}")
    assert (
        done.returncode == 2 and f"contains the mount point '{envbuild.directory}/{place}'" in done.stdout + done.stderr
    )


@pytest.mark.parametrize(
    "place, command",
    [
        ("out/.envbuild-staging-killed/build/rootfs/mnt", BUILD),
        ("out/.a.candidate/rootfs/mnt", REBUILD),
        ("cache/tmp/.envbuild-killed/mnt", BUILD),
        ("cache/tmp/.envbuild-killed", BUILD),
        (f"cache/derived/bytecode/{'0' * 64}/mnt", "! $envbuild cache prune --derived"),
    ],
)
def test_leftovers_are_removed_around_a_mount(envbuild, first, mine, place, command):
    script = f"mkdir -p {place} && touch {place}/../.envbuild-other && mount --bind mine {place} && {command}"
    done = in_namespace(envbuild, script)
    assert done.returncode == 0, done.stderr
    assert not list(envbuild.directory.rglob(".envbuild-other"))


def test_an_output_that_is_a_mount_point_is_refused_before_any_work(project, envbuild, namespaces):
    project.write(packages=["web"])
    done = in_namespace(envbuild, f"mkdir -p out/a && mount -t tmpfs tmpfs out/a && {BUILD}")
    assert done.returncode == 2 and "is a mount point" in done.stderr
    assert not project.lock.exists()


def test_an_image_is_verified_with_a_read_only_cache(envbuild, first, namespaces):
    script = "mount --bind cache cache && mount -o remount,bind,ro cache && $envbuild verify oci:out/a/image --static"
    done = in_namespace(envbuild, f"{script} --json && $envbuild verify out/a --static && $envbuild cache check")
    assert done.returncode == 0 and first.digest in done.stdout, done.stderr


def test_a_full_tmpdir_is_no_verdict(envbuild, namespaces):
    script = """/usr/bin/python3 -m venv --without-pip venv && mkdir full && mount -t tmpfs -o size=4k tmpfs full
                head -c 4096 /dev/zero >full/filler && TMPDIR=$PWD/full $envbuild verify venv"""
    done = in_namespace(envbuild, script)
    assert done.returncode == 4 and "No space left on device" in done.stderr, done.stdout + done.stderr
