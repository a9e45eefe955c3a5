"""Asks NVML, the library behind nvidia-smi."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

from provisioner.host.devices import Detection, Device, DriverStatus


def query() -> Detection | None:
    """None when NVML cannot say."""
    if sys.platform == "linux":
        try:
            ctypes.CDLL("libnvidia-ml.so.1")
        except OSError:
            return None  # spares the 14 ms of importing the binding
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        mismatch = error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH
        return Detection(status=DriverStatus.MISMATCH, source="nvml") if mismatch else None
    try:
        found = (_device(pynvml, index) for index in range(pynvml.nvmlDeviceGetCount()))
        gpus = tuple(filter(None, found))
        return Detection(
            status=DriverStatus.WORKING if gpus else DriverStatus.NO_GPU,
            source="nvml",
            driver_version=_optional(pynvml, pynvml.nvmlSystemGetDriverVersion),
            gpus=gpus,
        )
    except pynvml.NVMLError:
        return None
    finally:
        _optional(pynvml, pynvml.nvmlShutdown)


def _optional(nvml: Any, function: Callable[..., Any], *arguments: object) -> Any:
    """Old drivers, MIG and containers each refuse some questions."""
    try:
        return function(*arguments)
    except nvml.NVMLError:
        return None


def _device(nvml: Any, index: int) -> Device | None:
    handle = _optional(nvml, nvml.nvmlDeviceGetHandleByIndex, index)
    if handle is None:
        return None  # another job's GPU, or one that fell off the bus
    try:
        name = _optional(nvml, nvml.nvmlDeviceGetName, handle)
    except UnicodeDecodeError:  # some WSL2 drivers return garbage here
        name = None
    capability = _optional(nvml, nvml.nvmlDeviceGetCudaComputeCapability, handle)
    memory = _optional(nvml, nvml.nvmlDeviceGetMemoryInfo, handle)
    pci = _optional(nvml, nvml.nvmlDeviceGetPciInfo, handle)
    instances = [
        _optional(nvml, nvml.nvmlDeviceGetMigDeviceHandleByIndex, handle, slot)
        for slot in range(_optional(nvml, nvml.nvmlDeviceGetMaxMigDeviceCount, handle) or 0)
    ]
    mig_uuids = [_optional(nvml, nvml.nvmlDeviceGetUUID, each) for each in instances if each]
    return Device(
        index=index,
        name=name or "NVIDIA GPU",
        compute_capability="{}.{}".format(*capability) if capability else None,
        memory_mib=memory.total >> 20 if memory else None,
        memory_used_mib=memory.used >> 20 if memory else None,
        uuid=_optional(nvml, nvml.nvmlDeviceGetUUID, handle),
        pci_device_id=f"{pci.pciDeviceId >> 16:04X}" if pci else None,
        mig_uuids=tuple(filter(None, mig_uuids)),
    )
