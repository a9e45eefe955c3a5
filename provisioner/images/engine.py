"""Connects to the Docker engine, and turns its failures into messages with a fix."""

import contextlib
import os
import re
from collections.abc import Iterator

import docker
import requests
from docker.errors import DockerException, ImageNotFound

from provisioner.errors import EnvforgeError, InputError, disk_full
from provisioner.exports.build_context import PLATFORM
from provisioner.progress import Progress

_WITHOUT_ENGINE = "or write the files with `envforge dockerfile`, and build them elsewhere"
# Copying a CUDA layer keeps the engine silent for minutes.
_TIMEOUT = 3600
_CDI_REFUSAL = re.compile(r"\bCDI\b|nvidia\.com/gpu=")


def _open() -> docker.APIClient:
    """ssh:// goes through the ssh client, as Docker's own command does, for the user's settings."""
    if not os.environ.get("DOCKER_HOST"):
        # The SDK ignores `docker context`, which rootless Docker and Docker Desktop rely on.
        context = docker.ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
        if context and context.name != "default":
            tls = context.TLSConfig or False
            return docker.APIClient(context.Host, tls=tls, timeout=30, use_ssh_client=True)
    return docker.from_env(timeout=30, use_ssh_client=True).api


@contextlib.contextmanager
def connect() -> Iterator[docker.APIClient]:
    try:
        api = _open()
    except DockerException as error:
        if "Permission" in str(error):
            hint = "join the docker group (sudo usermod -aG docker $USER) and log in again"
            message = "You have no permission to use the Docker engine."
            raise EnvforgeError("engine-permission", message, [hint, _WITHOUT_ENGINE]) from None
        message = f"No Docker engine answers at {os.environ.get('DOCKER_HOST') or 'its socket'}."
        hint = "start Docker, or point DOCKER_HOST at an engine"
        if os.environ.get("DOCKER_HOST", "").startswith("ssh://"):
            hint = "check that ssh is installed, and that `ssh HOST docker version` works"
        raise EnvforgeError("engine-unavailable", message, [hint, _WITHOUT_ENGINE]) from None
    api.timeout = _TIMEOUT
    try:
        yield api
    except (DockerException, requests.RequestException) as error:
        raise explain(str(getattr(error, "explanation", None) or error)) from None
    finally:
        api.close()


def explain(text: str) -> EnvforgeError:
    if "no space left" in text.lower():
        return disk_full("The Docker engine's disk is full; `docker system df` shows its use.")
    by_cdi = _CDI_REFUSAL.search(text)
    if by_cdi or "could not select device driver" in text or "nvidia-container" in text:
        step = (
            "cdi generate --output=/etc/cdi/nvidia.yaml; repeat that after each driver update"
            if by_cdi
            else "runtime configure --runtime=docker, and restart Docker"
        )
        return EnvforgeError(
            "container-no-gpu",
            f"The engine cannot give the container a GPU.\n{text}",
            [
                f"install the NVIDIA Container Toolkit, then run: sudo nvidia-ctk {step}",
                "to check the image without a GPU, set CUDA_VISIBLE_DEVICES=-1",
            ],
        )
    hint = "check the engine with `docker info`, then run the same command again"
    return EnvforgeError("engine-failed", f"The Docker engine failed: {text}", [hint])


def is_remote(api: docker.APIClient) -> bool:
    return not api.base_url.startswith(("http+docker://localhost", "http+docker://localnpipe"))


def find_image(api: docker.APIClient, reference: str) -> str:
    try:
        return str(api.inspect_image(reference)["Id"])  # type: ignore[no-untyped-call]
    except ImageNotFound:
        hint = f"check the name with `docker images`, or fetch it: docker pull {reference}"
        raise InputError("image-missing", f"The engine has no image {reference}.", [hint]) from None


def _platform_of(api: docker.APIClient, reference: str) -> str:
    details = api.inspect_image(reference)  # type: ignore[no-untyped-call]
    return f"{details['Os']}/{details['Architecture']}"


def require_base(api: docker.APIClient, reference: str, progress: Progress) -> None:
    """An image of that name for another processor does not count."""
    with contextlib.suppress(ImageNotFound):
        if _platform_of(api, reference) == PLATFORM:
            return
    progress.say(f"Pulling {reference}")
    try:
        chunks = api.pull(reference, stream=True, decode=True, platform=PLATFORM)
        problem = next((chunk["error"] for chunk in chunks if "error" in chunk), None)
    except docker.errors.APIError as error:
        problem = error.explanation
    if problem:
        raise EnvforgeError(
            "base-image-missing",
            f"The base image {reference} is not here for {PLATFORM} and cannot be pulled.\n"
            f"{problem}",
            ["check the name and `docker login`, or name an image you have with --base-image"],
        )


def remove_container(api: docker.APIClient, container: str) -> None:
    with contextlib.suppress(DockerException, requests.RequestException):
        api.remove_container(container, force=True)
