"""Copies packages that no index offers from an old environment into a new one."""

import os
import shlex
import shutil
from dataclasses import replace
from importlib.metadata import PathDistribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.utils import canonicalize_name
from packaging.version import Version

from provisioner.install.links import shebang_for
from provisioner.prefix.inventory import Distribution, Inventory
from provisioner.prefix.layout import Prefix
from provisioner.prefix.records import wheel_files
from provisioner.system.files import write_atomically


def _source_folder(distribution: Distribution) -> Path | None:
    url = distribution.direct_url.url if distribution.direct_url else ""
    return Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None


def can_copy(distribution: Distribution, inventory: Inventory, python: Version) -> bool:
    """Nothing is rebuilt, since that would run the project's code."""
    source = _source_folder(distribution)
    if distribution.is_editable and (
        source is None or not source.is_dir() or source.is_relative_to(inventory.prefix)
    ):
        return False
    paths = [file.path for file in wheel_files(distribution) if not file.path.endswith(".pyc")]
    is_compiled = any(path.endswith((".so", ".pyd")) for path in paths)
    is_whole = all(map(os.path.lexists, paths)) and bool(paths or distribution.is_editable)
    return is_whole and (python == inventory.python or not is_compiled)


def restore_command(distribution: Distribution, prefix: Prefix) -> str:
    origin, target = distribution.direct_url, f"{distribution.name}=={distribution.version}"
    if origin:
        target = str(_source_folder(distribution) or origin.url)
        if vcs := origin.vcs_info:
            target = f"{vcs.vcs}+{origin.url}@{vcs.commit_id}"
        if origin.subdirectory:
            target += f"#subdirectory={origin.subdirectory}"
    editable = ["-e"] if distribution.is_editable else []
    return shlex.join([str(prefix.interpreter), "-m", "pip", "install", *editable, target])


def copy(
    distribution: Distribution, inventory: Inventory, old: Path, prefix: Prefix, python: Version
) -> None:
    """`old` is where the inventoried environment is now."""
    site = prefix.site_packages(python)
    assert inventory.site_packages is not None
    if (
        not distribution.metadata.is_relative_to(inventory.site_packages)
        or distribution.metadata.suffix == ".egg-link"
    ):
        source = _source_folder(distribution)  # `setup.py develop` keeps its metadata in the source
        write_atomically(site / f"{distribution.name}.egg-link", f"{source}\n.")
        listed = site / "easy-install.pth"
        write_atomically(listed, f"{listed.read_text() if listed.exists() else ''}{source}\n")
        for name in _script_names(distribution):
            script, target = old / prefix.scripts.name / name, prefix.scripts / name
            if script.is_file() and not os.path.lexists(target):
                _copy_file(script, target, prefix)
        return
    moved = old / distribution.metadata.relative_to(inventory.prefix)
    old_site = moved.parent
    for file in wheel_files(replace(distribution, metadata=moved)):
        path = Path(file.path)
        if path.suffix == ".pyc" or not path.is_relative_to(old):
            continue
        in_site = path.is_relative_to(old_site)
        target = site / path.relative_to(old_site) if in_site else prefix / path.relative_to(old)
        if os.path.lexists(target) or not (
            in_site or target.parent.name == prefix.scripts.name or "share" in target.parts
        ):
            continue
        _copy_file(path, target, prefix)


def _script_names(distribution: Distribution) -> list[str]:
    """`setup.py develop` keeps no record of the commands that it writes."""
    declared = PathDistribution(distribution.metadata).entry_points
    return [
        each.name for each in declared if each.group.endswith("_scripts") and "/" not in each.name
    ]


def develop_files(distribution: Distribution, inventory: Inventory) -> set[str]:
    """What `copy` carries over though no record lists it, relative to the environment."""
    site, prefix = inventory.site_packages, inventory.prefix
    if site is None or not distribution.is_editable:
        return set()
    links = [
        each
        for each in site.glob("*.egg-link")
        if canonicalize_name(each.stem) == distribution.name
    ]
    scripts = [prefix.scripts / name for name in _script_names(distribution)]
    return {each.relative_to(prefix).as_posix() for each in (*links, *scripts)}


def _copy_file(path: Path, target: Path, prefix: Prefix) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(path, target)
    if target.parent == prefix.scripts:
        first, _, rest = path.read_bytes().partition(b"\n")
        if first.startswith(b"#!") and b"python" in first:
            target.write_bytes(shebang_for(prefix.interpreter) + rest)
