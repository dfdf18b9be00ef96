"""Logins, proxies and company certificates."""

import ssl
import subprocess
import textwrap

import pytest
from support.server import Redirect, Server, Status

LOGIN, ESCAPED_LOGIN = "me:hunter@2", "me:hunter%402"


@pytest.fixture
def private(index):
    with Server(index.root, login=LOGIN) as server:
        yield server


def use_index(project, url):
    project.sources["pypi"] = url
    return project.given(packages=["big"])


def with_login(url, login=ESCAPED_LOGIN):
    return url.replace("://", f"://{login}@")


def logins_seen(server):
    return {request.headers.get("authorization") for request in server.requests}


def files_holding(project, secret):
    found = subprocess.run(["grep", "-rl", secret, "."], cwd=project.envbuild.directory, capture_output=True, text=True)
    return found.stdout.split()


def test_a_login_serves_the_indexs_files_and_is_written_nowhere(project, private, index):
    page = index.root / "big/index.html"
    page.write_text(page.read_text().replace('href="', f'href="{private.url}/big/'))
    result = use_index(project, with_login(private.url)).assemble(env={"ENVBUILD_DEBUG": 1})
    assert "hunter" not in result.stdout + result.stderr
    assert files_holding(project, "hunter") == ["./app.yaml"]


def test_a_wrong_login_is_not_repeated_in_the_message(project, private):
    errors = use_index(project, with_login(private.url, "me:hunter3")).resolve(status=4).stderr
    assert "HTTP 401" in errors and "netrc" in errors and "hunter" not in errors


@pytest.mark.parametrize("name", ["home/.netrc", "elsewhere"])
def test_netrc_gives_the_login(project, private, tmp_path, name):
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / name).write_text("machine 127.0.0.1 login me password hunter@2\n")
    use_index(project, private.url).resolve(env={"NETRC": tmp_path / name} if name == "elsewhere" else None)
    assert project.versions("package") == {"big": "1.0"}


def test_a_login_does_not_follow_a_redirect_elsewhere(project, private, server, index):
    private.always("*.whl", Redirect(f"{server.url}/big/{index.wheel.name}"))
    use_index(project, with_login(private.url)).assemble()
    assert logins_seen(server) == {None}


@pytest.mark.parametrize("pattern, target", [("*.whl", "/big/{wheel}"), ("/big/", "/big/")])
def test_netrcs_default_stays_with_the_named_source(project, private, server, index, tmp_path, pattern, target):
    (tmp_path / "netrc").write_text("default login me password hunter@2\n")
    private.always(pattern, Redirect(server.url + target.format(wheel=index.wheel.name)))
    use_index(project, private.url).assemble(env={"NETRC": tmp_path / "netrc"})
    assert server.asked("*.whl") and logins_seen(server) == {None}


def test_a_host_that_netrc_names_gets_its_login_after_a_redirect(project, private, server, tmp_path):
    (tmp_path / "netrc").write_text('# ours\nmachine 127.0.0.1\n  login me\n  password "hunter@2"\n')
    server.always("/big/", Redirect(f"{private.url}/big/"))
    project.assemble(env={"NETRC": tmp_path / "netrc"})
    assert private.sent("*.whl")


def test_a_signature_in_a_direct_url_is_sent_and_never_kept(project, server, index, tmp_path):
    url = f"{server.url}/big/{index.wheel.name}?ref=v1"
    project.given(packages=[f"big @ {url}&sig=hunter2"])
    result = project.assemble(env={"ENVBUILD_DEBUG": 1})
    assert "hunter" not in result.stdout + result.stderr and files_holding(project, "hunter") == ["./app.yaml"]
    assert url in project.lock.read_text()

    digest = project.digest
    project.given(packages=[f"big @ {url}&sig=renewed"]).assemble("--locked", "--cache", tmp_path / "empty")
    assert server.requests[-1].target.endswith("?ref=v1&sig=renewed") and project.digest == digest

    server.always("*.whl", Status(403))
    errors = project.assemble("--locked", "--cache", tmp_path / "emptier", status=4).stderr
    assert "still valid" in errors and "renewed" not in errors


def test_a_manifest_with_a_token_is_not_copied_into_the_image(project, server, index):
    packages = [f"big @ {server.url}/big/{index.wheel.name}?token=hunter2"]
    project.given(packages=packages, files=[{"from": ".", "to": "/app"}]).assemble()
    assert project.path("/app/simple").is_dir() and files_holding(project, "hunter") == ["./app.yaml"]


def test_offline_a_url_is_not_answered_by_one_with_another_query(project, server, index):
    def resolve(query, *flags, **expected):
        project.lock.unlink(missing_ok=True)
        return project.given(packages=[f"big @ {server.url}/big/{index.wheel.name}?{query}"]).resolve(
            *flags, **expected
        )

    resolve("id=1")
    resolve("id=1", "--offline")
    assert "not in the cache" in resolve("id=2", "--offline", status=4).stderr


@pytest.mark.parametrize("before", ["big==", "-i", "--index-url="])
def test_a_url_joined_to_another_word_keeps_its_password(project, before):
    errors = project.given(packages=[f"{before}https://me:hunter2@index.invalid/big ;"]).resolve(status=2).stderr
    assert "hunter" not in errors


def test_a_malformed_requirement_keeps_its_token(project, server):
    errors = project.given(packages=[f"big @ {server.url}/big.whl?token=hunter2 ; nonsense"]).resolve(status=2).stderr
    assert "nonsense" in errors and "hunter" not in errors


def pip_settings(tmp_path, text):
    (tmp_path / "pip.conf").write_text(f"[global]\n{text}\n")
    return {"PIP_CONFIG_FILE": tmp_path / "pip.conf"}


def test_pips_configuration_gives_the_proxy(project, server, index, tmp_path):
    with Server(index.root) as proxy:
        project.resolve(env=pip_settings(tmp_path, f"proxy = {proxy.url}"))
    assert proxy.requests[0].target == f"{server.url}/big/" and not server.requests


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "PIP_PROXY"])
def test_a_proxy_is_used_unless_no_proxy_says(project, server, index, variable):
    with Server(index.root) as proxy:
        project.resolve(env={variable: with_login(proxy.url)})
        assert proxy.requests[0].target == f"{server.url}/big/" and not server.requests
        assert "proxy-authorization" in proxy.requests[0].headers
        project.resolve("--upgrade", env={variable: proxy.url, "no_proxy": "127.0.0.1"})
        assert server.requests


def test_a_malformed_proxy_keeps_its_password(project):
    errors = project.resolve(status=4, env={"http_proxy": "http://me:hunter2@127.0.0.1:port"}).stderr
    assert "proxy" in errors and "hunter" not in errors


@pytest.fixture
def secure(index, tmp_path):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=company"
    names = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
    subprocess.run(
        f"{request} {names} && cat ca.pem >> key.pem", shell=True, cwd=tmp_path, check=True, capture_output=True
    )
    with Server(index.root, certificate=tmp_path / "key.pem") as server:
        yield server


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE"])
def test_a_company_certificate_is_trusted_only_when_named(project, secure, tmp_path, variable):
    use_index(project, secure.url)
    assert "SSL_CERT_FILE" in project.resolve(status=4).stderr
    project.resolve(env={variable: tmp_path / "ca.pem"})


def test_pips_configuration_gives_the_certificate(project, secure, tmp_path):
    use_index(project, secure.url).resolve(env=pip_settings(tmp_path, f"cert = {tmp_path}/ca.pem"))
    assert project.versions("package") == {"big": "1.0"}


def test_https_is_not_given_up_in_a_redirect(project, secure, server, tmp_path):
    secure.always("*", Redirect(f"{server.url}/big/"))
    errors = use_index(project, secure.url).resolve(status=4, env={"SSL_CERT_FILE": tmp_path / "ca.pem"}).stderr
    assert "less safe" in errors and not server.requests


def hashed_folder(folder, certificate):
    folder.mkdir()
    (folder / "ca.pem").write_bytes(certificate.read_bytes())
    subprocess.run(["openssl", "rehash", folder], check=True)
    return folder


def test_a_folder_of_certificates_is_enough(project, secure, tmp_path):
    use_index(project, secure.url).resolve(env={"SSL_CERT_DIR": hashed_folder(tmp_path / "ca", tmp_path / "ca.pem")})


def test_a_dangling_link_in_the_folder_does_no_harm(project, secure, tmp_path):
    folder = hashed_folder(tmp_path / "ca", tmp_path / "ca.pem")
    (folder / "00000000.0").symlink_to("removed.pem")
    use_index(project, secure.url).resolve(env={"SSL_CERT_DIR": folder})


def test_any_setting_may_name_a_folder_without_hashed_links(project, secure, tmp_path):
    (tmp_path / "ca").mkdir()
    (tmp_path / "ca/company.crt").write_bytes((tmp_path / "ca.pem").read_bytes())
    use_index(project, secure.url).resolve(env={"REQUESTS_CA_BUNDLE": tmp_path / "ca"})
    project.resolve("--upgrade", env={"SSL_CERT_DIR": f"{tmp_path}/absent:{tmp_path}/ca"})
    project.resolve("--upgrade", env={"HOME": tmp_path, **pip_settings(tmp_path, "cert = ~/ca")})


SAVED = {
    "der": ssl.PEM_cert_to_DER_cert,
    "utf-16": lambda pem: pem.replace("\n", "\r\n").encode("utf-16"),
    "joined": lambda pem: f"{pem[:100]}\n-----END CERTIFICATE-----\ufeff{pem.strip()}".encode(),
    "indented": lambda pem: textwrap.indent(pem, "    ").encode(),
    "after-a-cut-one": lambda pem: f"{pem[:100]}\n{pem}".encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_certificate_is_taken_as_it_was_saved(project, secure, tmp_path, form):
    (tmp_path / "saved").write_bytes(SAVED[form]((tmp_path / "ca.pem").read_text()))
    use_index(project, secure.url).resolve(env={"SSL_CERT_FILE": tmp_path / "saved"})


def test_an_unusable_bundle_spoils_no_other_and_is_named(project, secure, tmp_path):
    (tmp_path / "bad.pem").write_text("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n")
    use_index(project, secure.url)
    for name, cause in ("bad.pem", "it holds none"), ("absent.pem", "it cannot be read"):
        errors = project.resolve(status=4, env={"CONDA_SSL_VERIFY": "true", "PIP_CERT": tmp_path / name}).stderr
        assert f"'{tmp_path / name}' for certificate authorities, but {cause}" in errors
    project.resolve(env={"PIP_CERT": tmp_path / "bad.pem", "SSL_CERT_FILE": tmp_path / "ca.pem"})


@pytest.mark.parametrize(
    "bundle", ["pki/tls/certs/ca-bundle.crt", "pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "ssl/ca-bundle.pem"]
)
def test_other_distributions_keep_their_authorities_elsewhere(project, envbuild, secure, tmp_path, namespaces, bundle):
    (tmp_path / "etc" / bundle).parent.mkdir(parents=True)
    (tmp_path / "etc" / bundle).write_bytes((tmp_path / "ca.pem").read_bytes())
    script = f'mount --bind {tmp_path}/etc /etc && exec {envbuild.binary} "$@"'
    envbuild.binary = tmp_path / "elsewhere"
    envbuild.binary.write_text(f"#!/bin/sh\nexec unshare -rm sh -c '{script}' sh \"$@\"\n")
    envbuild.binary.chmod(0o755)
    use_index(project, secure.url).resolve()
