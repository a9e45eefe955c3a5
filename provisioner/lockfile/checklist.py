"""What the probe is told of a lock."""

import json

from packaging.utils import canonicalize_name

from provisioner.lockfile.lock import Lock
from provisioner.model.constraint import Purpose, Strength
from provisioner.model.evidence import ProjectCode

CODE_FIELDS = ("names", "side_names", "imports", "side_imports", "scripts")


def checklist_for(lock: Lock, code: ProjectCode | None = None) -> str:
    """As JSON, since the probe's Python may have no TOML.

    `code` replaces the lock's own, and only then is its folder told: no stored file holds that.
    """
    folder = {"folder": code.address} if code and code.address else {}
    asked = set(lock.user_packages)
    for each in lock.request.constraints:
        is_written = each.strength <= Strength.WRITTEN and each.purpose is Purpose.OWN
        if is_written or each.alias in lock.plan.packages:
            asked.add(each.name)
    asked.discard(lock.plan.distribution)
    # Not conda's programs, nor what a marker or the solver left out.
    locked = {canonicalize_name(each.name) for part in (lock.pypi, lock.projects) for each in part}
    code = code or lock.request.code
    uses = code and {kind: getattr(code, kind) for kind in CODE_FIELDS} | folder
    if uses:
        typed = (e.name for e in lock.request.constraints if e.strength <= Strength.LEARNT)
        uses["insisted_on"] = sorted({*typed, *(each.name for each in lock.projects)})
    packages = sorted(locked & set(map(canonicalize_name, asked)))
    has_cuda = lock.runtime.libraries or lock.plan.cuda
    # A second framework has a GPU only if its own wheel brings CUDA.
    frameworks = {
        each.module: bool(has_cuda and (each is lock.plan.framework or each.index))
        for each in lock.frameworks
    }
    return json.dumps({"packages": packages, "code": uses, "frameworks": frameworks})
