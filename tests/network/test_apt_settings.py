"""The logins and proxies that this machine's apt is set to."""

import pytest
from support.server import Redirect, Server
from support.sourced import SourcedProject


@pytest.fixture
def settings(envbuild, tmp_path):
    """settings("auth.conf", text) writes a file of apt's."""
    (tmp_path / "apt.conf").write_text(f'Dir::Etc "{tmp_path}/apt";')
    envbuild.env["APT_CONFIG"] = str(tmp_path / "apt.conf")

    def write(name, text):
        path = tmp_path / "apt" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    return write


@pytest.fixture
def project_on(envbuild, tiny_base, server):
    def make(mirror):
        apt = {"url": mirror.url, "trusted": True}
        return SourcedProject(envbuild, tiny_base, pypi=server.url, apt=apt).given(packages=["big"])

    return make


@pytest.mark.parametrize("name", ["auth.conf", "auth.conf.d/company.conf"])
def test_auth_conf_gives_the_mirrors_login_alone(project_on, settings, tiny_base, server, name):
    with Server(tiny_base.root, login="me:hunter2") as mirror:
        project = project_on(mirror)
        for machine in ["127.0.0.1", f"{mirror.url}/other", server.url]:  # the first is for https alone
            settings(name, f"machine {machine} login me password hunter2")
            assert "HTTP 401" in project.resolve(status=4).stderr
        settings(name, "machine http://127.0.0.1\nlogin me\npassword hunter2\n")
        project.assemble()
    assert server.requests and not any("authorization" in request.headers for request in server.requests)


def test_apts_proxy_serves_the_mirror_and_its_redirects_alone(project_on, settings, tiny_base, server):
    with Server(tiny_base.root) as mirror, Server(tiny_base.root) as moved, Server(tiny_base.root) as proxy:
        settings("apt.conf.d/01proxy", f'Acquire::http::Proxy "{proxy.url}";')
        settings("apt.conf.d/02proxy.bak", 'Acquire::http::Proxy "DIRECT";')
        proxy.script("*/Release", Redirect(f"{moved.url}/dists/bookworm/Release"))
        project_on(mirror).assemble()
        assert proxy.asked("*.deb") and any(request.target.startswith(moved.url) for request in proxy.requests)
        assert not mirror.requests and not moved.requests and not proxy.asked("/big/*")

        settings("apt.conf", 'Acquire { http { Proxy::127.0.0.1 "DIRECT"; }; };')
        project_on(mirror).resolve("--upgrade")
        assert mirror.requests
