"""The names of one release, found by following imports through its sources."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from provisioner.frameworks.api_names import is_tabled
from tools.api_names.bindings import (
    OBJECT,
    Class,
    ModuleReader,
    Namespace,
    Reference,
    Surroundings,
    Value,
    Values,
)

_MODULE_FILE = re.compile(r"([\w/]+?)(/__init__)?(\.py|(?:\.[\w-]+)?\.so|\.pyd)")
# 1.15 to 2.1 keep their code in tensorflow_core, and forward `tensorflow` to it.
_FORWARDED = re.compile(r"^tensorflow_core\b")
_LISTED_CLASSES = ("Model", "Sequential")
# Until its code moved to keras.src, people imported from any module of Keras.
_KERAS_2_MODULE = re.compile(r"keras\.(?!src\.|.*_test$)")
_PYTORCH = re.compile(r"torch(vision)?(\.|$)")
_PYTORCH_INTERNALS = ("torch.fx.experimental.", "torch.onnx.", "torch.testing.")

Targets = frozenset[str | Class | None]  # modules by name, classes, and other objects


class Node(NamedTuple):
    is_complete: bool
    children: dict[str, int | None]  # None where the table goes no deeper


def _is_legacy_keras(value: Value) -> bool:
    return isinstance(value, Reference) and ".__internal__.legacy." in value.module


def _importable(archive: zipfile.ZipFile) -> list[str]:
    """Only the folders of tensorflow_core that are forwarded can be imported by the usual name."""
    paths = sorted(archive.namelist())
    if "tensorflow_core/__init__.py" not in paths:
        return paths
    forwarded = re.findall(r'"tensorflow\.(\w+)"', archive.read("tensorflow/__init__.py").decode())
    return [each for each in paths if each.count("/") < 2 or each.split("/")[1] in forwarded]


class Site:
    """Some distributions, as if they were installed together."""

    def __init__(
        self,
        archives: Iterable[zipfile.ZipFile],
        compiled: Mapping[str, frozenset[str]] | None = None,
    ) -> None:
        """`compiled` has, for some modules, all the names that they get as they run."""
        self._compiled = compiled or {}
        self._files: dict[str, tuple[zipfile.ZipFile, str]] = {}
        self._submodules: dict[str, set[str]] = defaultdict(set)
        self._namespaces: dict[str, Namespace] = {}
        self._assigned: dict[str, dict[str, Values]] = defaultdict(dict)
        self._following: set[Reference] = set()
        for archive in archives:
            for path in _importable(archive):
                if match := _MODULE_FILE.fullmatch(path):
                    self._add(archive, match)
        self._around = Surroundings(
            exists=self._exists, star=self._star, documented=self._documented, keras=self._keras
        )

    def _add(self, archive: zipfile.ZipFile, path: re.Match[str]) -> None:
        name = _FORWARDED.sub("tensorflow", path[1].replace("/", "."))
        if path[3] == ".py" or name not in self._files:
            self._files[name] = archive, path[0]
        if path[2]:
            self._submodules.setdefault(name, set())
        while "." in name:
            name, _, child = name.rpartition(".")
            self._submodules[name].add(child)

    def _exists(self, module: str) -> bool:
        return module in self._files or module in self._submodules

    def _keras(self, mode: str) -> str:
        has_keras_2 = self._exists("keras.api._v2")
        return f"keras.api._{mode}.keras" if has_keras_2 else "keras._tf_keras.keras"

    def _namespace(self, module: str) -> Namespace:
        if module in self._namespaces:
            return self._namespaces[module]  # incomplete while it is being read
        namespace = self._namespaces[module] = Namespace(is_complete=module not in self._files)
        archive, path = self._files.get(module, (None, ""))
        if archive and path.endswith(".py"):
            package = module if module in self._submodules else module.rpartition(".")[0]
            source = archive.read(path).decode(errors="replace")
            ModuleReader(module, package, namespace, self._around).read(source)
            if module in self._compiled:
                for name in self._compiled[module] - self._submodules[module]:
                    namespace.names.setdefault(name, OBJECT)
                namespace.is_complete = True
            for owners, name, values in namespace.assignments:
                for owner in self._resolve(owners) if module in self._submodules else ():
                    if isinstance(owner, str):
                        self._assigned[owner][name] = values
        return namespace

    def _star(self, origin: str) -> tuple[dict[str, Values], bool]:
        names: dict[str, Values] = {}
        is_all = True
        for module in self._modules(origin):
            if not isinstance(module, str):
                is_all = False
                continue
            namespace = self._namespace(module)
            offered = dict(namespace.names)
            for child in () if namespace.is_sealed else self._submodules.get(module, ()):
                offered.setdefault(child, frozenset([Reference(f"{module}.{child}")]))
            if namespace.exported is None:
                names |= {name: offered[name] for name in offered if not name.startswith("_")}
            else:
                listed = (
                    n for n in namespace.exported if n in offered or not namespace.is_complete
                )
                names |= {name: offered.get(name, OBJECT) for name in listed}
            is_all &= namespace.is_complete or namespace.exported is not None
        return names, is_all

    def _documented(self, values: Values) -> frozenset[str] | None:
        modules = [each for each in self._resolve(values, deep=True) if isinstance(each, str)]
        found = [self._namespace(each).documented for each in modules]
        return frozenset().union(*found) if found else None

    def _modules(self, dotted: str) -> Targets:
        """What `import dotted` finds. Packages extend their __path__ to what they bind."""
        dotted = _FORWARDED.sub("tensorflow", dotted)
        if self._exists(dotted):
            return frozenset([dotted])
        parent, _, name = dotted.rpartition(".")
        return self._attribute(self._modules(parent), name) if parent else frozenset([None])

    def _resolve(self, values: Iterable[Value], *, deep: bool = False) -> Targets:
        targets: set[str | Class | None] = set()
        for value in values:
            if not isinstance(value, Reference):
                targets.add(value)
            elif value not in self._following:
                self._following.add(value)
                found = self._modules(value.module)
                for name in value.attributes:
                    found = self._attribute(found, name, deep=deep)
                self._following.remove(value)
                targets |= found
        return frozenset(targets)

    def _attribute(self, owners: Targets, name: str, *, deep: bool = False) -> Targets:
        """Only packages are read, unless `deep`: parsing every module takes ten times as long."""
        targets: set[str | Class | None] = set()
        for owner in owners:
            is_read = owner in self._submodules or deep
            if not isinstance(owner, str) or not is_read:
                targets.add(None)
                continue
            targets |= self._bound(owner, name, deep=deep)
        return frozenset(targets)

    def _bound(self, module: str, name: str, *, deep: bool) -> Targets:
        namespace = self._namespace(module)
        values = self._assigned[module].get(name) or namespace.names.get(name, frozenset())
        targets = self._resolve(values, deep=deep)
        # 2.6 and 2.7 still ship their old tensorflow/keras, behind the real one on the path.
        is_hidden = module == "tensorflow" and self._keras("v2") in targets
        if name in self._submodules.get(module, ()) and not is_hidden:
            return targets | {f"{module}.{name}"}
        return targets or frozenset([] if namespace.is_complete else [None])

    def _members(self, target: str | Class | None) -> set[str]:
        if not isinstance(target, Class):
            return set()
        bases = self._resolve(target.bases, deep=True) - {target}
        return set(target.members).union(*map(self._members, bases))

    def _child(self, module: str, name: str) -> Targets:
        namespace = self._namespace(module)
        is_listed_class = name in _LISTED_CLASSES
        targets = self._bound(module, name, deep=is_listed_class)
        if not targets and not any(map(_is_legacy_keras, namespace.names.get(name, ()))):
            return frozenset([None])  # lost track; only Keras 3's stubs for 1.x are really empty
        return frozenset(
            each
            if (self._is_followed(module, name, each) if isinstance(each, str) else is_listed_class)
            else None
            for each in targets
        )

    def _is_followed(self, module: str, name: str, target: str) -> bool:
        """Every package is, and of single modules only those that users reach into."""
        if _PYTORCH.match(module):
            # Users reach into all. Aliases are left: most modules import torch, which would repeat
            # the whole tree for each set of releases in which one does.
            return target == f"{module}.{name}" and not target.startswith(_PYTORCH_INTERNALS)
        namespace = self._namespace(module)
        if not namespace.is_sealed and module not in self._submodules:
            return False
        if target in self._submodules or _KERAS_2_MODULE.match(target):
            return True
        is_bound = name in namespace.names or name in self._assigned[module]
        is_borrowed = ".contrib." in module and ".contrib." not in target
        is_internal = ".python." in f"{module}." or is_borrowed
        is_curated = namespace.is_sealed and module != "tensorflow.python"
        return is_bound and (is_curated or not is_internal) and "pywrap" not in target

    def _children(self, targets: Targets) -> dict[str, Targets]:
        children: dict[str, Targets] = defaultdict(frozenset)
        for target in targets:
            for name in filter(is_tabled, self._members(target)):
                children[name] |= {None}
            if isinstance(target, str):
                names = {*self._namespace(target).names, *self._assigned[target]}
                for name in sorted(filter(is_tabled, names | self._submodules.get(target, set()))):
                    children[name] |= self._child(target, name)
        return children

    def graph(self, root: str) -> list[Node]:
        """The first node is the root. Modules refer to each other, so there are cycles."""
        queue: list[Targets] = [frozenset([root])]
        numbers = {queue[0]: 0}
        nodes = []
        for targets in queue:
            children: dict[str, int | None] = {}
            for name, child in sorted(self._children(targets).items()):
                if child != {None} and child not in numbers:
                    numbers[child] = len(queue)
                    queue.append(child)
                children[name] = numbers.get(child)
            is_complete = all(
                isinstance(each, str) and self._namespace(each).is_complete for each in targets
            )
            nodes.append(Node(is_complete, children))
        return nodes
