"""A large wheel is kept in its layer, and whatever wants the download still gets it without the network."""

import hashlib
import os
import random
import shutil
import zipfile

import pytest
from support.images import noise
from support.server import Server
from support.sharing import EDITS, finish, in_namespace, overwrite, start
from support.wheels import make_wheel

# The streams end at every bit of a byte, and one spans several pieces of the layer.
FILES = {f"large/part-{number}": noise(5000 + 997 * number, number) for number in range(24)}
FILES |= {"large/data": random.Random(0).randbytes(4_300_000), "large/__init__.py": "", "large/tiny": "x"}
IN_DATA = 2_000_000  # an offset in the layer


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return make_wheel(tmp_path_factory.mktemp("wheel"), "large", files=FILES)


class Download:
    def __init__(self, project, wheel):
        self.published = project.index.publish("large", wheel)
        self.content = wheel.read_bytes()
        self.sha256 = hashlib.sha256(self.content).hexdigest()
        self.whole, self.fold = project.cache / "blobs" / self.sha256, project.cache / "folded" / self.sha256
        self.layer = self.fold / "layer.tar.gz"

    def withdraw(self):
        """--offline would still read an index that is a folder."""
        self.published.unlink()

    def is_folded_into(self, output):
        return not self.whole.exists() and self.layer.samefile(largest_layer(output))


def largest_layer(output):
    return output.blob_path(max(output.layers, key=output.layers.get))


@pytest.fixture
def download(project, wheel):
    return Download(project, wheel)


@pytest.fixture
def first(project, download):
    output = project.build(packages=["large"], output="first")
    download.withdraw()
    return output


def rebuild(project, first, download, output="second"):
    again = project.build("--offline", output=output).check()
    assert again.digest == first.digest and download.is_folded_into(again)
    assert not list(project.cache.glob("partial/*")) and not list(project.cache.glob("tmp/*"))
    return again


def test_only_what_the_layer_lacks_is_kept(project, first, download, envbuild):
    assert download.is_folded_into(first) and (download.fold / "index").stat().st_size < 10_000
    assert "changed" not in rebuild(project, first, download).log
    assert envbuild("cache", "--json").json["areas"]["folded"]["entries"] == 1
    assert envbuild("cache", "check", "--json").json["damaged"] == 0 and download.is_folded_into(first)


def test_an_edited_file_is_repaired(project, first, download):
    overwrite(first.site / "large/data")
    assert "large/data' was changed" in rebuild(project, first, download, "first").log


@pytest.mark.parametrize("edit", [overwrite, EDITS[-1], lambda path: overwrite(path, IN_DATA)])
def test_an_edited_layer_is_repaired(project, first, download, edit):
    edit(largest_layer(first))
    assert "was changed" in rebuild(project, first, download).log


def test_a_layer_and_a_file_repair_each_other(project, first, download):
    overwrite(largest_layer(first), IN_DATA)
    overwrite(first.site / "large/part-3")
    rebuild(project, first, download)


def test_damage_to_both_copies_is_named_and_takes_a_download(project, first, download, wheel, envbuild):
    overwrite(largest_layer(first), IN_DATA)
    overwrite(first.site / "large/data")
    log = envbuild(*project.arguments("--offline"), status=4).stderr
    assert f"the download {download.sha256} is lost, and must be fetched again: the layer that held it was" in log
    project.index.publish("large", wheel)
    rebuild(project, first, download)


def test_a_wheel_of_the_fastest_level_is_mended(project, wheel, tmp_path):
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(tmp_path / wheel.name, "w") as new:
        for member in old.infolist():
            new.writestr(member, old.read(member), compresslevel=1)
    download = Download(project, tmp_path / wheel.name)
    first = project.build(packages=["large"], output="first")
    download.withdraw()
    os.truncate(largest_layer(first), 0)
    rebuild(project, first, download)


def test_the_cache_needs_neither_its_derived_data_nor_the_build(project, first, download, envbuild):
    shutil.rmtree(first.folder)
    envbuild("cache", "prune", "--derived")
    assert not list(project.cache.glob("derived/*/*/index"))
    rebuild(project, first, download)


def test_another_layer_takes_the_wheel_over(project, first, download):
    # Its name comes later, so it wins a file of the other's layer.
    project.index.add("rival", files={"large/part-3": "mine"})
    download.published.write_bytes(download.content)
    project.write(packages=["large", "rival"])
    project.envbuild("lock", project.manifest)
    download.withdraw()
    second = project.build("--offline", output="second").check()
    assert download.is_folded_into(second) and not download.layer.samefile(largest_layer(first))
    project.envbuild("fetch", project.lock, "--to", "carried")
    assert (project.folder / "carried/blobs" / download.sha256).read_bytes() == download.content
    assert download.is_folded_into(second)


def test_a_read_only_cache_gives_its_downloads(project, first, download, envbuild, namespaces):
    script = f"""set -e; mount --bind cache cache; mount -o remount,ro,bind cache; mkdir tmp; export TMPDIR=$PWD/tmp
                 $envbuild fetch {project.lock} --to carried
                 $envbuild {project.manifest} --no-verify --offline -o second"""
    done = in_namespace(envbuild, script)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    assert (project.folder / "carried/blobs" / download.sha256).read_bytes() == download.content
    assert not list(project.folder.glob("tmp/*"))


def test_what_was_fetched_stays_whole(project, first, download, envbuild):
    envbuild("fetch", project.lock)
    envbuild("cache", "prune", "--derived")
    assert project.build("--offline", output="second").digest == first.digest
    assert download.whole.read_bytes() == download.content and not download.fold.exists()


@pytest.mark.parametrize("killed", [False, True])
def test_a_whole_download_beside_its_layer_goes_with_the_next_build(project, first, download, killed):
    """Without a fold, that is the cache of an earlier release."""
    download.whole.write_bytes(download.content)
    if not killed:
        shutil.rmtree(download.fold.parent)
    assert "changed" not in rebuild(project, first, download).log and download.is_folded_into(first)
    overwrite(first.site / "large/data")
    rebuild(project, first, download)


def test_a_stored_wheel_stays_whole(project, tmp_path):
    download = Download(project, make_wheel(tmp_path, "large", files=FILES, compression=zipfile.ZIP_STORED))
    project.build(packages=["large"])
    assert download.whole.exists() and not download.fold.exists()


def test_cache_check_mends_a_download(project, first, download, envbuild):
    overwrite(largest_layer(first), IN_DATA)
    assert envbuild("cache", "check", "--json").json["damaged"] == 2
    assert download.whole.read_bytes() == download.content
    rebuild(project, first, download)


@pytest.mark.parametrize("offset", [0, 12, 160, 176, 4000])
def test_a_damaged_index_takes_a_download(project, first, download, wheel, envbuild, offset):
    overwrite(download.fold / "index", offset)
    assert envbuild("cache", "check", "--json").json["damaged"] == 1 and not download.fold.exists()
    project.index.publish("large", wheel)
    overwrite(first.site / "large/data")
    assert project.build(output="second").check().digest == first.digest


def test_builds_unfold_and_fold_side_by_side(project, first, download, envbuild):
    envbuild("cache", "prune", "--derived")
    commands = [project.arguments("--offline", output=name) for name in "ab"]
    commands += [["fetch", project.lock, "--to", name] for name in "cd"]
    for process in [start(envbuild, *command) for command in commands]:
        finish(process)
    assert (project.folder / "d/blobs" / download.sha256).read_bytes() == download.content
    rebuild(project, first, download)


def test_a_large_file_from_a_url_is_kept_in_its_layer(project, envbuild, tmp_path):
    content = noise(200_000) + bytes(16 << 20)
    sha256 = hashlib.sha256(content).hexdigest()
    (tmp_path / "site").mkdir()
    (tmp_path / "site/model.bin").write_bytes(content)
    with Server(tmp_path / "site") as server:
        first = project.build(files=[{"from": f"{server.url}/model.bin", "to": "/models/"}], output="first")
    whole, layer = project.cache / "blobs" / sha256, project.cache / "folded" / sha256 / "layer.tar.gz"

    def is_rebuilt():
        again = project.build("--offline", output="first")
        shared = any(layer.samefile(again.blob_path(digest)) for digest in again.layers)
        intact = (again.rootfs / "models/model.bin").read_bytes() == content
        return again.digest == first.digest and shared and intact and not whole.exists()

    assert not whole.exists()
    overwrite(layer, 50_000)
    assert is_rebuilt()
    overwrite(first.rootfs / "models/model.bin")
    assert is_rebuilt()
    overwrite(layer, 50_000)
    assert envbuild("cache", "check", "--json").json["damaged"] == 2 and whole.read_bytes() == content
    envbuild("cache", "prune", "--derived")
    assert is_rebuilt()
    envbuild("fetch", project.lock, "--to", "carried")
    assert (project.folder / "carried/blobs" / sha256).read_bytes() == content and not whole.exists()
