"""Asks nvidia-smi, for machines where NVML cannot be loaded."""

import csv
import os
import re
import shutil

from provisioner.host.devices import Detection, Device, DriverStatus
from provisioner.system import processes

_OFF_PATH = ("/usr/lib/wsl/lib", r"C:\Program Files\NVIDIA Corporation\NVSMI")
_FIELDS = ("index", "uuid", "name", "pci.device_id", "memory.total", "memory.used")
# compute_cap came with driver 510; driver 610 renames driver_version.
_OPTIONAL_FIELDS = (
    ("driver_version", "compute_cap"),
    ("driver_version",),
    ("kmd_version", "compute_cap"),
)
_SOURCE = "nvidia-smi"


def find_program() -> str | None:
    return shutil.which(_SOURCE) or shutil.which(_SOURCE, path=os.pathsep.join(_OFF_PATH))


def query() -> Detection | None:
    """None when there is no nvidia-smi."""
    program = find_program()
    if program is None:
        return None
    for optional in _OPTIONAL_FIELDS:
        fields = (*_FIELDS, *optional)
        command = [program, f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits"]
        try:
            done = processes.run(command, timeout=30)
        except OSError:
            return None
        output = done.stdout + done.stderr
        if "not a valid field" not in output:
            break
    if done.exit_code == 18 or "version mismatch" in output:
        return Detection(status=DriverStatus.MISMATCH, source=_SOURCE)
    lines = done.stdout[: csv.field_size_limit()].splitlines()
    rows = [
        dict(zip(fields, map(_cell, row), strict=True))
        for row in csv.reader(lines, skipinitialspace=True)
        if len(row) == len(fields) and _number(row[0].strip()) is not None
    ]
    if not rows:
        empty = done.exit_code in (0, 6) or "No devices were found" in output
        return Detection(
            status=DriverStatus.NO_GPU if empty else DriverStatus.NO_DRIVER, source=_SOURCE
        )
    instances = _mig_instances(processes.run([program, "-L"], timeout=30).stdout)
    return Detection(
        status=DriverStatus.WORKING,
        source=_SOURCE,
        driver_version=_shaped(r"\d{1,9}(\.\d{1,9})*", rows[0][optional[0]]),
        gpus=tuple(_device(row, instances) for row in rows),
    )


def _cell(text: str) -> str:
    text = text.strip()
    return "" if text.startswith("[") or text == "N/A" else text


def _shaped(pattern: str, text: str) -> str | None:
    return text if re.fullmatch(pattern, text, re.ASCII) else None


def _number(text: str) -> int | None:
    return int(text) if _shaped(r"\d{1,9}", text) else None


def _device(row: dict[str, str], instances: dict[str, list[str]]) -> Device:
    return Device(
        index=int(row["index"]),
        name=row["name"] or "NVIDIA GPU",
        compute_capability=_shaped(r"\d{1,9}\.\d", row.get("compute_cap", "")),
        memory_mib=_number(row["memory.total"]),
        memory_used_mib=_number(row["memory.used"]),
        uuid=row["uuid"] or None,
        pci_device_id=row["pci.device_id"][2:6].upper() or None,
        mig_uuids=tuple(instances.get(row["index"], ())),
    )


def _mig_instances(listing: str) -> dict[str, list[str]]:
    instances: dict[str, list[str]] = {}
    current: list[str] = []
    for line in listing.splitlines():
        if gpu := re.match(r"GPU (\d+):", line):
            current = instances.setdefault(gpu[1], [])
        elif instance := re.search(r"UUID: (MIG-[^)]+)", line):
            current.append(instance[1])
    return instances


def list_processes() -> list[str]:
    program = find_program()
    if program is None:
        return []
    query = "--query-compute-apps=pid,process_name,used_memory"
    done = processes.run([program, query, "--format=csv,noheader"], timeout=30)
    return [f"process {line}" for line in done.stdout.splitlines() if line[:1].isdigit()]
