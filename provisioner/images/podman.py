"""What Podman needs beyond Docker's API."""

from collections.abc import Sequence

import docker
import requests
from docker.errors import create_api_error_from_http_exception


def is_podman(api: docker.APIClient) -> bool:
    return any("Podman" in each["Name"] for each in api.version().get("Components") or ())


def create_with_gpus(
    api: docker.APIClient,
    name: str,
    image: str,
    entry_point: list[str],
    arguments: list[str],
    gpus: Sequence[str],
) -> None:
    """Podman takes GPUs only as CDI devices, and before 5.4 only through an API of its own."""
    specification = {
        "name": name,
        "image": image,
        "entrypoint": entry_point,
        "command": arguments,
        "devices": [{"path": f"nvidia.com/gpu={each}"} for each in gpus or ["all"]],
        "selinux_opts": ["disable"],  # the default policy denies the device files
        "netns": {"nsmode": "none"},
        "healthconfig": {"Test": ["NONE"]},
        "remove": True,
    }
    url = f"{api.base_url}/v4.0.0/libpod/containers/create"
    try:
        api.post(url, json=specification, timeout=api.timeout).raise_for_status()
    except requests.HTTPError as error:
        create_api_error_from_http_exception(error)
