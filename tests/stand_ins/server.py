"""Puts the stand-in driver of shared_driver.c in use."""

import functools
import subprocess
import tempfile
from pathlib import Path


@functools.cache
def _compiled_driver():
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("shared_driver.c"), Path(folder, "driver")
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
        return library.read_bytes()


def use_cards(monkeypatch, cards, capability=86):
    """The driver's log, which starts empty. The file `cards` can be changed while it runs."""
    if not Path("driver").exists():
        Path("driver").mkdir()
        Path("driver/libcuda.so.1").write_bytes(_compiled_driver())
    Path("cards").write_text(cards)
    Path("log").write_text("")
    paths = {"LD_LIBRARY_PATH": "driver", "CUDA_CACHE_PATH": "compiled"}
    for name, path in {**paths, "STAND_IN_CARDS": "cards", "STAND_IN_LOG": "log"}.items():
        monkeypatch.setenv(name, str(Path(path).absolute()))
    monkeypatch.setenv("STAND_IN_CAPABILITY", str(capability))
    return Path("log")
