"""Builds a wheel from an sdist."""

import os
import shutil
import tempfile
from pathlib import Path

from provisioner.engines.uv import run_uv
from provisioner.network.repositories import Repositories
from provisioner.system import processes


def build_wheel(sdist: Path, output: Path, interpreter: Path, repositories: Repositories) -> Path:
    """The wheel, in the folder `output`, which appears only when it is whole."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="envforge-", dir=output.parent) as folder:
        draft = Path(folder, "wheel")
        # The environment's own setuptools builds nearly every old sdist, with no network.
        command = [str(interpreter), "-I", "-m", "pip", "wheel", "--isolated", "--no-deps"]
        command += ["--no-index", "--no-build-isolation", "--no-cache-dir", "-w", str(draft)]
        env = {**processes.isolated_environment("PIP_"), "PIP_CONFIG_FILE": os.devnull}
        done = processes.run([*command, sdist], timeout=3600, env=env, cwd=Path(folder))
        if done.exit_code and not repositories.offline:
            done = run_uv(
                ["build", "--wheel", f"--python={interpreter}", f"--out-dir={draft}", sdist],
                cache=Path(folder, "uv"),
                cwd=Path(folder),
                variables=repositories.uv_variables(),
            )
        if done.exit_code:
            hint = "it may need a compiler or system libraries; a version with a wheel needs none"
            raise done.failure("build-failed", f"{sdist.name} could not be built.", [hint])
        shutil.rmtree(output, ignore_errors=True)
        draft.rename(output)
    return next(output.glob("*.whl"))
