"""Rewrites matrices/dates.toml from the package index: python -m tools.list_dates"""

import re

from packaging.version import Version

from provisioner.network.repositories import Repositories
from provisioner.system.locations import MATRICES, cache_root

# Nearly every project pins one of these, and each has several minor versions a year or so.
_PACKAGES = (
    *("h5py", "keras", "matplotlib", "numpy", "opencv-python"),
    *("pandas", "pillow", "scikit-learn", "scipy", "tqdm"),
)
_FIRST_DAY = "2015-01-01"
_FINAL = re.compile(r".+?-(\d+\.\d+)[\d.]*(?:-|\.tar|\.zip)")
_HEADER = """\
# The day on which each minor version first came out. Written by `python -m tools.list_dates`.
source = "Upload times on PyPI"
"""


def main() -> None:
    lines = [_HEADER]
    for name, files in Repositories(cache_root()).projects_files(_PACKAGES).items():
        dates: dict[str, str] = {}
        for file in files:
            if (match := _FINAL.match(file.name)) and file.uploaded:
                dates[match[1]] = min(dates.get(match[1], "9"), file.uploaded[:10])
        minors = sorted((each for each in dates if dates[each] >= _FIRST_DAY), key=Version)
        lines += [f"[dates.{name}]", *(f'"{each}" = {dates[each]}' for each in minors), ""]
    (MATRICES / "dates.toml").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
