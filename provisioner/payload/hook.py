"""The start-up hook: makes an environment work without activation.

Python starts it from a .pth file. It does next to nothing until a framework is first imported.
"""

import os
import sys

MYPY = False  # importing typing would slow every start of Python
if MYPY:
    from typing import Any, List


def _is_framework(name):
    # type: (str) -> bool
    """Many libraries try to import torch, which should cost nothing where there is none."""
    if name == "torch":
        return os.path.isdir(os.path.join(os.path.dirname(os.path.dirname(__file__)), name))
    return name == "tensorflow"


class _OnFirstImport:
    def find_spec(self, name, path=None, target=None):
        # type: (str, Any, Any) -> None
        # It stays on meta_path: Python is iterating over that list right now.
        if _is_framework(name) and not self.__dict__.get("done"):
            self.done = True
            try:
                from .runtime import prepare

                prepare()
            except Exception as error:
                sys.stderr.write("envforge: the start-up hook failed: {}\n".format(error))

    find_module = find_spec  # the name that Python 2.7 calls


def _drop_user_site():
    # type: () -> None
    """A NumPy left in ~/.local by `pip install --user` would replace the environment's own."""
    user_site = getattr(sys.modules.get("site"), "USER_SITE", None)
    if user_site in sys.path and not os.environ.get("ENVFORGE_USER_SITE"):
        sys.path.remove(user_site)


def _expose_python_s_libraries():
    # type: () -> None
    """conda's Pythons before 3.8 find the DLLs of ssl and sqlite3 only on PATH."""
    if sys.platform == "win32" and sys.version_info < (3, 8):
        folder, path = os.path.join(sys.prefix, "Library", "bin"), os.environ.get("PATH", "")
        if not path.startswith(folder + os.pathsep):
            os.environ["PATH"] = folder + os.pathsep + path


def start():
    # type: () -> None
    _drop_user_site()
    _expose_python_s_libraries()
    if not any(isinstance(finder, _OnFirstImport) for finder in sys.meta_path):
        sys.meta_path.insert(0, _OnFirstImport())
