"""What a driver says about its GPUs, whichever way it was asked."""

import enum
from dataclasses import dataclass


class DriverStatus(enum.StrEnum):
    WORKING = "working"
    NO_GPU = "no-gpu"
    NO_DRIVER = "driver-not-loaded"
    MISMATCH = "driver-library-mismatch"


@dataclass(frozen=True, kw_only=True)
class Device:
    index: int
    name: str
    compute_capability: str | None = None
    memory_mib: int | None = None
    memory_used_mib: int | None = None
    uuid: str | None = None
    pci_device_id: str | None = None
    mig_uuids: tuple[str, ...] = ()
    visible: bool = True


@dataclass(frozen=True, kw_only=True)
class Detection:
    status: DriverStatus
    source: str | None = None
    driver_version: str | None = None
    gpus: tuple[Device, ...] = ()

    @property
    def problem(self) -> str | None:
        return {
            DriverStatus.NO_DRIVER: "An NVIDIA GPU is present, but no driver is working. "
            "Install or reload the NVIDIA driver; in a container, start it with --gpus all.",
            DriverStatus.MISMATCH: "The NVIDIA driver and its library have different versions, "
            "as happens after an update. Reboot.",
        }.get(self.status)
