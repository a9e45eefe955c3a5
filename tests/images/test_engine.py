import pytest

from provisioner.images import engine


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ('could not select device driver "" with capabilities: [[gpu]]', "runtime configure"),
        ("failed to discover GPU vendor from CDI: no known GPU vendor found", "cdi generate"),
        ("CDI device injection failed: unresolvable CDI devices nvidia.com/gpu=0", "cdi generate"),
        ("stat nvidia.com/gpu=all: no such file or directory", "cdi generate"),
    ],
)
def test_a_refused_gpu_comes_with_the_step_for_that_engine(text, step):
    error = engine.explain(text)
    assert error.code == "container-no-gpu"
    assert step in error.hints[0]


@pytest.mark.parametrize("ssh", [None, "#!/bin/sh\necho 'Permission denied' >&2\nexit 255\n"])
def test_an_ssh_that_is_missing_or_fails_is_named(envforge, monkeypatch, tmp_path, ssh):
    if ssh:
        (tmp_path / "ssh").write_text(ssh)
        (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", "ssh://engine.invalid")
    result = envforge("verify", "--image", "lab/tf", "--json")
    assert result.error == (1, "engine-unavailable")
    assert "ssh HOST docker version" in result.json["error"]["hints"][0]
