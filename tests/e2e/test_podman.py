"""Against a real Podman, with CDI devices that only set a variable."""

import json
import os
import subprocess
import time

import pytest

from provisioner.errors import EnvforgeError
from provisioner.images import engine, runner
from tests.e2e.conftest import succeed

pytestmark = pytest.mark.engine
SPECIFICATION = {
    "cdiVersion": "0.3.0",
    "kind": "nvidia.com/gpu",
    "devices": [
        {"name": name, "containerEdits": {"env": [f"ATTACHED={name}"]}}
        for name in ("all", "MIG-cccc")
    ],
}
# Podman looks for CDI files only in fixed folders, so it gets a /run of its own.
SERVE = """
mount -t tmpfs none /run && mkdir /run/cdi && cp cdi.json /run/cdi &&
exec podman --root="$PWD/data" --storage-driver=vfs --cgroup-manager=cgroupfs \
    --events-backend=file system service --time=0 "unix://$PWD/socket"
"""
# Podman's default limits are above what a container that hosts these tests may grant.
SETTINGS = '[containers]\ndefault_ulimits = []\n[engine]\nruntime = "runc"\n'


@pytest.fixture(scope="module")
def attached(tmp_path_factory):
    folder, base = tmp_path_factory.mktemp("podman"), os.environ["TEST_BASE_IMAGE"]
    (folder / "cdi.json").write_text(json.dumps(SPECIFICATION))
    (folder / "containers.conf").write_text(SETTINGS)
    (folder / "python").write_text('#!/bin/sh\n[ "$1" = -c ] || echo "$ATTACHED"\n')
    (folder / "python").chmod(0o755)
    (folder / "Dockerfile").write_text(f"FROM {base}\nCOPY python /usr/bin/\n")
    succeed("docker", "build", "-t", "envforge-test/echo", folder, env={"DOCKER_BUILDKIT": "0"})
    succeed("docker", "save", "-o", folder / "image.tar", "envforge-test/echo")
    variables = {**os.environ, "CONTAINERS_CONF": str(folder / "containers.conf")}
    command = ["unshare", "--mount", "sh", "-c", SERVE]
    with (
        subprocess.Popen(command, cwd=folder, env=variables) as service,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            while not (folder / "socket").exists():
                assert service.poll() is None
                time.sleep(0.1)
            patch.setenv("DOCKER_HOST", f"unix://{folder}/socket")
            succeed("docker", "load", "-i", folder / "image.tar")

            def run(gpus):
                with engine.connect() as api:
                    image = engine.find_image(api, "envforge-test/echo")
                    lines = runner.run_python(api, image, ["show"], gpus=gpus, idle_timeout=60)
                    return "".join(lines)

            yield run
        finally:
            service.terminate()


@pytest.mark.parametrize(("gpus", "name"), [(None, ""), ([], "all"), (["MIG-cccc"], "MIG-cccc")])
def test_gpus_are_attached_as_cdi_devices(attached, gpus, name):
    assert attached(gpus).strip() == name


def test_a_device_that_is_not_described_says_how_to_describe_it(attached):
    with pytest.raises(EnvforgeError) as refusal:
        attached(["GPU-absent"])
    assert refusal.value.code == "container-no-gpu"
    assert "cdi generate" in refusal.value.hints[0]
