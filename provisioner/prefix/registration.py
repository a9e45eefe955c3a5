"""Makes an environment known to conda and Jupyter."""

import contextlib
import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from provisioner.errors import InputError
from provisioner.network.settings import condarc_options
from provisioner.prefix.layout import Prefix
from provisioner.system.destinations import write_destination
from provisioner.system.files import absolute, can_write_in, write_atomically

KERNEL = "ipykernel"
_NAME = re.compile(r"\w[\w.+-]{0,99}")


def named_folders() -> list[Path]:
    """Where `conda activate NAME` looks, in its order."""
    variables = (os.environ.get(name, "") for name in ("CONDA_ENVS_DIRS", "CONDA_ENVS_PATH"))
    folders = [each for value in variables for each in re.split(f"[,{os.pathsep}]", value) if each]
    folders += [str(each) for each in condarc_options().get("envs_dirs") or ()]
    if "MAMBA_ROOT_PREFIX" in os.environ and "CONDA_EXE" not in os.environ:
        folders.append(os.path.join(os.environ["MAMBA_ROOT_PREFIX"], "envs"))
    return [absolute(Path(each)) for each in (*folders, "~/.conda/envs")]


def prefix_for_name(name: str) -> Prefix:
    if not _NAME.fullmatch(name) or name in ("base", "root"):
        hint = "use letters, digits, dots and dashes, such as --name tf26"
        raise InputError("bad-name", f"{name!r} cannot name a conda environment.", [hint])
    folders = named_folders()
    existing = [folder / name for folder in folders if (folder / name).exists()]
    writable = [
        f / name for f in folders if can_write_in(next(p for p in (f, *f.parents) if p.exists()))
    ]
    return Prefix(absolute((existing or writable or [folders[-1] / name])[0]))


def meanings(typed: str) -> list[Prefix]:
    """What is at that path, and then each environment of that name. ./NAME is only a path."""
    named = [each / typed for each in named_folders()] if _NAME.fullmatch(typed) else []
    found = [absolute(each) for each in (Path(typed), *named) if os.path.lexists(each)]
    return list(map(Prefix, dict.fromkeys(found or [absolute(Path(typed))])))


def locate(path: Path | str) -> Prefix:
    """A path, or failing that the name of an environment."""
    return meanings(str(path))[0]


def name_of(prefix: Prefix) -> str | None:
    return prefix.path.name if prefix.path.parent in named_folders() else None


def _conda_s_listing() -> Path:
    return Path.home() / ".conda" / "environments.txt"


def registered_paths() -> Iterator[Path]:
    """Of every environment that conda or Jupyter knows, whoever made it."""
    with contextlib.suppress(OSError):
        lines = _conda_s_listing().read_bytes().replace(b"\0", b"").splitlines()
        yield from (Path(os.fsdecode(line)) for line in lines if line)
    for file in _jupyter_data().glob("kernels/*/kernel.json"):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            python = Path(json.loads(file.read_bytes())["argv"][0])
            yield from python.parents[:2] if python.is_file() else ()


def unregister(prefix: Prefix) -> list[str]:
    """Returns the kernels that went."""
    listing = _conda_s_listing()
    lines = listing.read_bytes().splitlines(keepends=True) if listing.exists() else []
    others = [line for line in lines if line.strip() != os.fsencode(prefix)]
    if others != lines:
        write_atomically(absolute(listing), b"".join(others))
    python = str(prefix.interpreter)
    # ipykernel's own installer sets no PATH.
    ours = [n for n in _kernel_names(prefix) if "PATH" in (_kernel_of(python, n).get("env") or ())]
    for name in ours:
        (_jupyter_data() / "kernels" / name / "kernel.json").unlink()
        with contextlib.suppress(OSError):
            (_jupyter_data() / "kernels" / name).rmdir()
    return ours


def list_with_conda(prefix: Prefix) -> None:
    listing = _conda_s_listing()
    text, path = listing.read_bytes() if listing.exists() else b"", os.fsencode(prefix)
    if path not in text.splitlines():
        listing.parent.mkdir(exist_ok=True)
        with listing.open("ab") as file:
            file.write((b"" if text.endswith(b"\n") or not text else b"\n") + path + b"\n")


def _jupyter_data() -> Path:
    if chosen := os.environ.get("JUPYTER_DATA_DIR"):
        return Path(chosen)
    if sys.platform == "win32":
        return Path(os.environ["APPDATA"], "jupyter")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Jupyter"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share", "jupyter")


def _kernel_of(python: str, name: str) -> dict[str, Any]:
    """Empty unless there is such a kernel, and it runs that Python."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        found = dict(json.loads((_jupyter_data() / "kernels" / name / "kernel.json").read_bytes()))
        return found if found["argv"][0] == python else {}
    return {}


def _kernel_names(prefix: Prefix) -> tuple[str, str]:
    plain = re.sub(r"[^a-z0-9._-]+", "-", prefix.path.name.lower()).strip("-.") or "envforge"
    return plain, f"{plain}-{hashlib.sha256(os.fsencode(prefix)).hexdigest()[:6]}"


def register_kernel(prefix: Prefix, description: str) -> str:
    """The kernel's name. Another environment's kernel is never replaced."""
    python = str(prefix.interpreter)
    name, distinct = _kernel_names(prefix)
    is_taken = (_jupyter_data() / "kernels" / name).exists() and not _kernel_of(python, name)
    if is_taken or name == "python3":  # Jupyter's own kernel goes by that
        name = distinct
    specification = {
        "argv": [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": f"{prefix.path.name} ({description})",
        "language": "python",
        # So that !pip in a cell means this environment's.
        "env": {"PATH": os.pathsep.join([*map(str, prefix.program_folders), "${PATH}"])},
    }
    # What the user has added to this environment's kernel stays.
    specification |= {**_kernel_of(python, name), "display_name": specification["display_name"]}
    write_destination(
        _jupyter_data() / "kernels" / name / "kernel.json", json.dumps(specification, indent=1)
    )
    return name
