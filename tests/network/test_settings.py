"""Mirrors, proxies, certificates and credentials, set where people already set them."""

import os
import ssl
from pathlib import Path

import pytest
import trustme

from tests import shortcuts
from tests.conftest import execute
from tests.mirror import Mirror
from tests.packages import TinyStack, wheel

PASSWORD = "s3cr3t-word"
ELSEWHERE = "http://mirror.invalid"  # only a proxy can reach it


@pytest.fixture
def configure(home, monkeypatch):
    """Replaces the fixtures' settings with the given variables and files in the home folder."""

    def apply(url, settings):
        for name in ("CONDA_CHANNEL_ALIAS", "PIP_INDEX_URL", "PIP_CONFIG_FILE"):
            monkeypatch.delenv(name, raising=False)
        for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NETRC"):
            monkeypatch.delenv(name, raising=False)
        for name, text in settings.items():
            if name.isupper():
                monkeypatch.setenv(name, text.replace("URL", url))
            else:
                (home / name).parent.mkdir(parents=True, exist_ok=True)
                (home / name).write_text(text.replace("URL", url))

    return apply


PIP_CONF = ".config/pip/pip.conf"
BY_VARIABLES = {"CONDA_CHANNEL_ALIAS": "URL", "PIP_INDEX_URL": "URL/simple"}
MIRRORS = [
    {".condarc": "channel_alias: URL", PIP_CONF: "[global]\nindex-url = URL/simple/"},
    {
        ".condarc": "channels: [URL/conda-forge/]",
        ".pip/pip.conf": "[install]\nindex_url=URL/simple",
    },
    {".condarc": "channel_alias: URL\nssl_verify:", PIP_CONF: "[global]\nindex-url=URL/simple # x"},
    {".condarc": "custom_channels: {conda-forge: 'URL'}", "UV_DEFAULT_INDEX": "mine=URL/simple"},
    {
        ".mambarc": "mirrored_channels: {conda-forge: ['URL/conda-forge']}",
        "UV_INDEX_URL": "URL/simple",
    },
    {**BY_VARIABLES, "PIP_INDEX_URL": "URL/empty", "PIP_EXTRA_INDEX_URL": "URL/simple"},
    {**BY_VARIABLES, ".condarc": "channel_alias: URL/empty", PIP_CONF: "[global]\nindex-url=URL"},
]
PROXIES = [
    {**BY_VARIABLES, "HTTP_PROXY": "PROXY"},
    {
        **BY_VARIABLES,
        ".condarc": "proxy_servers: {http: 'PROXY'}",
        PIP_CONF: "[global]\nproxy = PROXY",
    },
]


def solves_and_builds(envforge, stack, lock):
    assert lock("--with", "frames")["frames"] == "1.0"
    assert envforge(*stack.create()).exit_code == 0
    stack.assert_whole("env")


@pytest.mark.parametrize("settings", MIRRORS)
def test_mirrors(envforge, stack, lock, configure, settings):
    configure(stack.mirror.url, settings)
    solves_and_builds(envforge, stack, lock)


def test_an_extra_index_does_not_hide_the_main_one_s_wheels(lock, monkeypatch):
    Path("extra/frames").mkdir(parents=True)
    name = "frames-2.0-cp37-cp37m-manylinux2014_x86_64.whl"
    Path("extra/frames", name).write_bytes(wheel("frames", "2.0")[1])
    Path("extra/frames/index.html").write_text(f'<a href="{name}">{name}</a>')
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", Path("extra").resolve().as_uri())
    Path("list.txt").write_text("Package Version\n------- -------\nframes  2.0\n")
    assert lock("-r", "list.txt")["frames"] == "2.0"


@pytest.mark.parametrize("settings", PROXIES)
def test_proxies(envforge, stack, lock, configure, settings):
    proxy = stack.mirror.url
    configure(ELSEWHERE, {name: text.replace("PROXY", proxy) for name, text in settings.items()})
    solves_and_builds(envforge, stack, lock)


@pytest.mark.parametrize("place", ["url", "netrc"])
def test_credentials_are_used_and_written_nowhere(envforge, stack, lock, configure, place):
    stack.mirror.login = f"me:{PASSWORD}"
    if place == "url":
        configure(stack.mirror.url.replace("//", f"//me:{PASSWORD}@"), BY_VARIABLES)
    else:
        netrc = f"machine 127.0.0.1 login me password {PASSWORD}\n"
        configure(stack.mirror.url, {**BY_VARIABLES, ".netrc": netrc})
    solves_and_builds(envforge, stack, lock)
    for kind in ("conda-lock", "dockerfile"):
        assert envforge("export", "--lock", stack.path, "--format", kind).exit_code == 0
    stack.mirror.login = "me:changed"
    os.rename("cache", "earlier-cache")
    refusals = [lock("--with", "modern"), envforge(*stack.create("other"))]
    assert [result.error for result in refusals] == [(1, "access-denied")] * 2
    assert not any(PASSWORD in result.stdout + result.stderr for result in refusals)
    assert execute("grep", "-rl", "--exclude=.netrc", PASSWORD, ".").stdout == ""


def test_a_password_may_be_in_any_alphabet(envforge, stack, configure):
    stack.mirror.login = "me:\u5bc6\u7801"
    configure(stack.mirror.url.replace("//", "//me:%E5%AF%86%E7%A0%81@"), BY_VARIABLES)
    assert envforge(*stack.create()).exit_code == 0


NAMED = {"UV_INDEX_MY_CO_USERNAME": "me", "UV_INDEX_MY_CO_PASSWORD": f"{PASSWORD}/@"}
UV_TOML = ".config/uv/uv.toml"
KEYRING = f"""#!/bin/sh
case "$*" in
  "get 127.0.0.1:"*" me") echo '{PASSWORD}/@' ;;
  *--mode=creds*) printf 'me\\n{PASSWORD}/@\\n' ;;
  *) exit 1 ;;
esac
"""


@pytest.mark.parametrize(
    "settings",
    [
        {**NAMED, "UV_INDEX": "my-co=PRIVATE"},
        {**NAMED, UV_TOML: "[[index]]\nname = 'my-co'\nurl = 'PRIVATE'"},
        {
            **NAMED,
            UV_TOML: "[[index]]\nname = 'my-co'\nurl = 'PRIVATE'\ndefault = true",
            "PIP_INDEX_URL": "",
            "PIP_EXTRA_INDEX_URL": "URL/simple",
        },
        {"PIP_KEYRING_PROVIDER": "subprocess", "PIP_EXTRA_INDEX_URL": "PRIVATE"},
        {UV_TOML: "keyring-provider = 'subprocess'\n[pip]\nextra-index-url = ['AS_ME']"},
    ],
)
def test_logins_that_are_kept_apart_from_the_url(lock, mirror, configure, home, settings):
    (home / "keyring").write_text(KEYRING)
    (home / "keyring").chmod(0o755)
    with Mirror() as private:
        private.login, url = f"me:{PASSWORD}/@", f"{private.url}/simple"
        private.add_pypi("acme", *wheel("acme", "1.0"))
        for word, text in [("PRIVATE", url), ("AS_ME", url.replace("//", "//me@"))]:
            settings = {name: value.replace(word, text) for name, value in settings.items()}
        configure(mirror.url, {**BY_VARIABLES, **settings, "PATH": f"{home}:{os.environ['PATH']}"})
        assert lock("--with", "acme")["acme"] == "1.0"
    assert execute("grep", "-rl", "--exclude=keyring", PASSWORD, ".").stdout == ""


@pytest.fixture
def secure_stack(home, tmp_path, monkeypatch):
    shortcuts.take(monkeypatch)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(home / "ca.pem")
    (home / "store").mkdir()
    name = execute("openssl", "x509", "-hash", "-noout", "-in", home / "ca.pem").stdout.strip()
    authority.cert_pem.write_to_path(home / "store" / f"{name}.0")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with Mirror(context) as server:
        yield TinyStack(server, tmp_path / "tiny.lock")


@pytest.mark.parametrize(
    "trust",
    [
        {"SSL_CERT_FILE": "home/ca.pem"},
        {"SSL_CERT_DIR": "home/store"},  # the system's store, as OpenSSL finds it
        {"REQUESTS_CA_BUNDLE": "home/ca.pem"},
        {".condarc": "ssl_verify: ~/ca.pem", PIP_CONF: "[global]\ncert = ~/ca.pem"},
        {".condarc": "ssl_verify: false", "PIP_TRUSTED_HOST": "127.0.0.1"},
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_private_certificate_authority(envforge, secure_stack, configure, trust):
    url = secure_stack.mirror.url
    # The machine's own files under /etc may name a bundle, which would come first.
    configure(url, {**BY_VARIABLES, ".condarc": "ssl_verify: true", PIP_CONF: "[global]\ncert ="})
    assert envforge(*secure_stack.create()).error == (1, "certificate-untrusted")
    configure(url, {**BY_VARIABLES, **trust})
    assert envforge(*secure_stack.create()).exit_code == 0
    secure_stack.assert_whole("env")


def test_an_index_without_upload_times_installs_a_lock(envforge, stack):
    stack.mirror.html_only = True
    assert envforge(*stack.create()).exit_code == 0
    stack.assert_whole("env")


def test_mirrors_on_a_shared_disk(envforge, stack, configure):
    for name, data in stack.mirror.files.items():
        Path(f"disk{name}").parent.mkdir(parents=True, exist_ok=True)
        Path(f"disk{name}").write_bytes(data)
    stack.mirror.html_only = True
    Path("disk/simple/tensorflow").mkdir(parents=True)
    page, _ = stack.mirror.content("/simple/tensorflow/")
    Path("disk/simple/tensorflow/index.html").write_bytes(page)
    configure(Path("disk").resolve().as_uri(), BY_VARIABLES)
    assert envforge(*stack.create()).exit_code == 0
    assert stack.mirror.requests == []


@pytest.mark.parametrize(
    "settings",
    [
        {".condarc": f"channel_alias: [{PASSWORD}"},
        {".condarc": "channel_alias: [1, 2]", "CONDA_CHANNEL_ALIAS": ""},
        {".condarc": "channels: 5"},
        {PIP_CONF: f"index-url = https://me:{PASSWORD}@host"},
        {"PIP_CERT": "absent.pem"},
        {UV_TOML: f"index-url = https://me:{PASSWORD}@host"},
        {UV_TOML: "index = [5]"},
        {"CONDA_CHANNEL_ALIAS": "no address"},
        {"PIP_INDEX_URL": f"http://me:{PASSWORD}@127.0.0.1:port/simple"},
        {"ENVFORGE_HTTP_TIMEOUT": "soon"},
        {"PIP_INDEX_URL": "~nobody-has-this-name/simple"},
        {"PIP_INDEX_URL": f"URL/simple,http://me:{PASSWORD}@127.0.0.1/simple"},
        {"PIP_PROXY": f"http://me:{PASSWORD}@127.0.0.1:port"},
        {"HTTP_PROXY": f"http://me:{PASSWORD}@127.0.0.1:port"},
        {".condarc": "mirrored_channels: {conda-forge: 5}"},
        {".condarc": "proxy_servers: {http: [1]}"},
    ],
)
def test_a_broken_setting_is_bad_input(envforge, stack, configure, settings):
    configure(stack.mirror.url, {**BY_VARIABLES, **settings})
    result = envforge(*stack.create())
    assert result.error == (2, "bad-configuration")
    assert PASSWORD not in result.stdout
