"""Asks the CUDA driver which GPUs this process may use."""

import ctypes
import glob
import os
from typing import Any, Dict, List

from .events import DRIVER, CheckFailed, check_event, emit

_NO_DEVICE, _STUB_LIBRARY = 100, 34
_MAJOR, _MINOR = 75, 76


class Driver:
    def __init__(self):
        # type: () -> None
        self.library = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")

    def call(self, name, *arguments):
        # type: (str, *Any) -> None
        if not hasattr(self.library, name):
            raise CheckFailed("the driver has no function {}".format(name))
        self.require_success(name, getattr(self.library, name)(*arguments))

    def require_success(self, name, status):
        # type: (str, int) -> None
        if status:
            text = ctypes.c_char_p()
            self.library.cuGetErrorName(status, ctypes.byref(text))
            reason = (text.value or b"error").decode("ascii", "replace")
            raise CheckFailed("failed call to {}: {} ({})".format(name, reason, status))

    def number(self, name, *arguments):
        # type: (str, *Any) -> int
        value = ctypes.c_int()
        self.call(name, ctypes.byref(value), *arguments)
        return value.value


def nvidia_pci_devices(root="/sys/bus/pci/devices"):
    # type: (str) -> List[str]
    """The device ids of NVIDIA cards on the bus, which shows them even without a driver."""
    found = []
    for folder in sorted(glob.glob(os.path.join(glob.escape(root), "*"))):
        try:
            values = []
            for name in ("vendor", "class", "device"):
                with open(os.path.join(folder, name)) as file:
                    values.append(file.read().strip())
        except OSError:
            continue
        if values[0] == "0x10de" and values[1].startswith("0x03"):
            found.append(values[2][2:].upper())
    return found


def _list_gpus():
    # type: () -> List[str]
    try:
        driver = Driver()
    except OSError as error:
        if nvidia_pci_devices():
            message = "an NVIDIA GPU is on the PCI bus, but its driver does not load: {}"
            raise CheckFailed(message.format(error)) from None
        return []
    status = driver.library.cuInit(0)
    if status == _NO_DEVICE:
        return []
    # Login nodes often have the driver's library and no card.
    has_card = nvidia_pci_devices() or os.path.exists("/dev/dxg") or os.name == "nt"
    if status and not has_card and (status == _STUB_LIBRARY or not glob.glob("/dev/nvidia*")):
        return []
    driver.require_success("cuInit", status)
    gpus = []
    for ordinal in range(driver.number("cuDeviceGetCount")):
        device = driver.number("cuDeviceGet", ordinal)
        name = ctypes.create_string_buffer(256)
        driver.call("cuDeviceGetName", name, 255, device)
        major, minor = (driver.number("cuDeviceGetAttribute", a, device) for a in (_MAJOR, _MINOR))
        text = name.value.decode("utf-8", "replace")
        gpus.append("{}, compute capability: {}.{}".format(text, major, minor))
    return gpus


def run(job):
    # type: (Dict[str, Any]) -> None
    try:
        emit({"event": "gpus", "gpus": _list_gpus()})
    except CheckFailed as reason:
        emit(check_event("driver", "failed", str(reason), kind=DRIVER))
