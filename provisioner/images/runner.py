"""Runs the probe in a container of any image."""

import re
import uuid
from collections.abc import Generator, Sequence

import docker
from docker.errors import APIError

from provisioner.host.detection import visible_instances
from provisioner.host.devices import Detection, DriverStatus
from provisioner.images import engine, podman
from provisioner.payload.probe.frameworks import FRAMEWORKS
from provisioner.system.processes import Line, lines_until_silent

_MODULES = [each.package for each in FRAMEWORKS]
# An image's own entry point may start a server, so the Python with a framework is sought directly.
_FIND_PYTHON = f"""
for module in {" ".join(_MODULES)}; do
    for python in python python3 /opt/*/bin/python /opt/*/envs/*/bin/python /*/bin/python \
            ~/*/bin/python ~/.venv/bin/python ~/*/envs/*/bin/python /*/.venv/bin/python; do
        if "$python" -c "import importlib.util as u; u.find_spec('$module').name" 2>/dev/null ||
            "$python" -c "import imp; imp.find_module('$module')" 2>/dev/null; then
            exec "$python" "$@"
        fi
    done
done
echo "No module named {" or ".join(map(repr, _MODULES))} in any Python of this image."
"""
_NO_SUCH_PROGRAM = re.compile(r"executable file (\S+ )?not found")  # runc's words, and crun's
_ENTRY_POINTS = (["sh", "-c", _FIND_PYTHON, "sh"], ["python3"], ["python"])


def gpus_to_attach(host: Detection) -> list[str] | None:
    """The GPUs that are visible here, as `run_python` takes them."""
    visible = [gpu for gpu in host.gpus if gpu.visible]
    if host.status is not DriverStatus.WORKING or not visible:
        return None
    if len(visible) == len(host.gpus) and not any(gpu.mig_uuids for gpu in visible):
        return []
    # A card in MIG mode computes only through its instances, and "all" attaches none of those.
    return [
        name for gpu in visible for name in visible_instances(gpu) or [gpu.uuid or str(gpu.index)]
    ]


def run_python(
    api: docker.APIClient,
    image: str,
    arguments: list[str],
    *,
    gpus: Sequence[str] | None,
    idle_timeout: float,
) -> Generator[Line, None, None]:
    """`gpus` are UUIDs; an empty list means all of them, and None means none."""
    for entry_point in _ENTRY_POINTS:
        # Named beforehand, so that it can be removed even if Ctrl-C comes while it is being made.
        name = f"envforge-probe-{uuid.uuid4().hex[:12]}"
        try:
            if gpus is not None and podman.is_podman(api):
                podman.create_with_gpus(api, name, image, entry_point, arguments, gpus)
            else:
                _create(api, name, image, entry_point, arguments, gpus)
            output = api.attach(name, stream=True)
            api.start(name)
            yield from lines_until_silent(output, idle_timeout)
            return
        except APIError as error:
            if not _NO_SUCH_PROGRAM.search(str(error)):
                raise
        finally:
            engine.remove_container(api, name)
    yield "The image has neither a shell nor a Python."


def _create(
    api: docker.APIClient,
    name: str,
    image: str,
    entry_point: list[str],
    arguments: list[str],
    gpus: Sequence[str] | None,
) -> None:
    request = docker.types.DeviceRequest(
        count=0 if gpus else -1, device_ids=list(gpus or ()), capabilities=[["gpu"]]
    )
    api.create_container(
        image,
        arguments,
        name=name,
        entrypoint=entry_point,
        # Where the NVIDIA runtime is the default, the image's own variable would attach them.
        environment={"NVIDIA_VISIBLE_DEVICES": "void"} if gpus is None else {},
        healthcheck={"test": ["NONE"]},
        host_config=api.create_host_config(
            network_mode="none",
            auto_remove=True,
            device_requests=None if gpus is None else [request],
        ),
    )
