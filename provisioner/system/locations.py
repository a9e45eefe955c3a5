"""Where envforge's own data and cache live."""

import functools
import os
from pathlib import Path
from typing import Any

import tomli

PACKAGE = Path(__file__).parent.parent
# A wheel carries the data inside the package; a checkout keeps it at the top level.
_DATA = PACKAGE if (PACKAGE / "matrices").is_dir() else PACKAGE.parent
MATRICES = _DATA / "matrices"
TEMPLATES = _DATA / "templates"


@functools.cache
def read_data(name: str) -> dict[str, Any]:
    """One of the TOML files of matrices/ that are used as plain tables."""
    return tomli.loads((MATRICES / f"{name}.toml").read_text(encoding="utf-8"))


def cache_root() -> Path:
    if configured := os.environ.get("ENVFORGE_CACHE_DIR"):
        return Path(configured).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("envforge")
