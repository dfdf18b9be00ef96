"""Where user namespaces are off, the build and the static checks work, and the live checks say how to get them."""

import json
import subprocess

import pytest

# These settings exist only inside the test's own namespaces. A process whose user is not mapped, as after a bare
# `unshare -U`, is refused further namespaces with EPERM, like one under Docker's system call filter.
PRIVATE_SETTINGS = "mount -t tmpfs tmpfs /proc/sys/kernel"
HOSTS = {
    "Docker": (f'{PRIVATE_SETTINGS} && exec unshare -U "$@"', "--security-opt seccomp=unconfined"),
    "AppArmor": (
        f'{PRIVATE_SETTINGS} && echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns && exec unshare -U "$@"',
        "sysctl kernel.apparmor_restrict_unprivileged_userns=0",
    ),
    "sysctl": ('echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"', "sysctl user.max_user_namespaces"),
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_build_without_namespaces(envbuild, project, namespaces, host):
    script, remedy = HOSTS[host]
    project.index.add("web")
    command = ["unshare", "-Urm", "sh", "-c", script, "sh", envbuild.binary, project.write(packages=["web"]), "--json"]
    done = subprocess.run(command, cwd=envbuild.directory, env=envbuild.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    checks = {check["name"]: check for check in report["checks"]}
    assert report["verdict"] == "partial" and checks["file-conflicts"]["status"] == "passed"
    assert checks["imports"]["status"] == "skipped" and remedy in checks["imports"]["reason"]
    assert report["image"] == envbuild(project.manifest, "--json", "--static", "-o", "with").json["image"]
