"""What the top level of one module binds, found without running it."""

import ast
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

_DOCUMENTED = re.compile(r"^@@(\w+)$", re.MULTILINE)
_DYNAMIC = re.compile(
    r"(?:globals|locals|vars)\(\)(?:\[[^\]\n]*\] *=[^=]|\.update)"
    r"|setattr\(\s*_?sys\.modules|^def __getattr__|BuildTopDescriptorsAndMessages"
    # PyTorch swaps some modules for objects with properties, and fills others from C++.
    r"|^sys\.modules\[__name__\](?:\.__class__)? = |_C\._(?:c10d|rpc|dist_autograd)_init\(",
    re.MULTILINE,
)
_GLOBAL = re.compile(r"^ +global (\w+)", re.MULTILINE)
# `async` was an ordinary name for arguments before Python 3.7.
_OLD_ASYNC = re.compile(r"\basync\b(?! +(?:def|for|with)\b)")


class Reference(NamedTuple):
    """A module, and the attributes to follow from it."""

    module: str
    attributes: tuple[str, ...] = ()


class Class(NamedTuple):
    members: frozenset[str]
    bases: frozenset["Value"]


Value = Reference | Class | None  # None is an object that is not looked into
Values = frozenset[Value]  # several, where branches bind a name differently
OBJECT: Values = frozenset([None])


@dataclass
class Namespace:
    names: dict[str, Values] = field(default_factory=dict)
    exported: list[str] | None = None  # __all__, where it can be worked out
    documented: frozenset[str] = frozenset()  # the docstring's @@ lines
    is_complete: bool = False
    is_sealed: bool = False  # it deletes whatever it does not document
    assignments: list[tuple[Values, str, Values]] = field(default_factory=list)  # to other modules


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    exists: Callable[[str], bool]
    star: Callable[[str], tuple[dict[str, Values], bool]]  # the names, and whether that is all
    documented: Callable[[Values], frozenset[str] | None]
    keras: Callable[[str], str]  # the package behind tf.keras, for "v1" or "v2"


class ModuleReader:
    """Fills a namespace. Where it cannot tell, it binds too much or marks it incomplete."""

    def __init__(self, name: str, package: str, into: Namespace, around: Surroundings) -> None:
        self._name, self._package, self._into, self._around = name, package, into, around
        self._constants: dict[str, str | list[str]] = {}
        self._is_complete = True

    def read(self, source: str) -> None:
        try:
            tree = ast.parse(_OLD_ASYNC.sub("async_", source) if "async" in source else source)
        except SyntaxError:
            return
        docstring = ast.get_docstring(tree, clean=False) or ""
        self._into.documented = frozenset(_DOCUMENTED.findall(docstring))
        if "global " in source:
            self._into.names.update(dict.fromkeys(_GLOBAL.findall(source), OBJECT))
        self._block(tree.body, is_certain=True)
        exported = self._constants.get("__all__")
        self._into.exported = exported if isinstance(exported, list) else None
        # TensorBoard's module copies TensorFlow's own tf.summary, which is read beside it.
        is_dynamic = _DYNAMIC.search(source) and not self._name.startswith("tensorboard.")
        self._into.is_complete = self._is_complete and not is_dynamic

    def _block(self, statements: Iterable[ast.stmt], *, is_certain: bool) -> None:
        for statement in statements:
            for name, values in self._bound_by(statement, is_certain):
                before = frozenset() if is_certain else self._into.names.get(name, frozenset())
                self._into.names[name] = before | values

    def _bound_by(self, statement: ast.stmt, is_certain: bool) -> Iterable[tuple[str, Values]]:
        match statement:
            case ast.ImportFrom(module=module, names=aliases, level=level):
                parent = self._package.rsplit(".", level - 1)[0] if level else None
                origin = ".".join(filter(None, (parent, module)))
                for alias in aliases:
                    if alias.name == "*":
                        names, is_all = self._around.star(origin)
                        self._is_complete &= is_all
                        yield from names.items()
                    else:
                        yield alias.asname or alias.name, _one(origin, alias.name)
            case ast.Import(names=aliases):
                for alias in aliases:
                    target = alias.name if alias.asname else alias.name.partition(".")[0]
                    yield alias.asname or target, _one(target)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                yield name, OBJECT
            case ast.ClassDef(name=name, body=body, bases=bases):
                methods = frozenset(each.name for each in body if isinstance(each, ast.FunctionDef))
                parents = frozenset(value for base in bases for value in self._values(base))
                yield name, frozenset([Class(methods, parents)])
            case ast.Assign(targets=targets, value=value):
                for each in targets:
                    yield from self._assign(each, value)
            case ast.AnnAssign(target=annotated, value=ast.expr() as value):
                yield from self._assign(annotated, value)
            case ast.AugAssign(target=ast.Name(id=name), value=value):
                self._extend(name, self._constant(value))
            case ast.Delete(targets=targets) if is_certain:
                for each in targets:
                    self._into.names.pop(getattr(each, "id", ""), None)
            case ast.Expr(value=ast.Call() as call):
                yield from self._call(call)
            case ast.If(test=test, body=body, orelse=orelse):
                condition = ast.unparse(test)
                is_for_editors = "TYPE_CHECKING" in condition and not condition.startswith("not ")
                self._block(orelse if is_for_editors else body + orelse, is_certain=False)
            case ast.Try(body=body, handlers=handlers, orelse=orelse, finalbody=finalbody):
                handled = [each for handler in handlers for each in handler.body]
                self._block(body + handled + orelse + finalbody, is_certain=False)
            case ast.For(target=target, body=body):
                yield from self._assign(target, ast.Constant(None))
                self._block(body, is_certain=False)
            case ast.While(body=body) | ast.With(body=body):
                self._block(body, is_certain=False)

    def _assign(self, target: ast.expr, value: ast.expr) -> Iterable[tuple[str, Values]]:
        match target:
            case ast.Name(id=name):
                constant = self._constant(value)
                self._constants.pop(name, None)
                if constant is not None:
                    self._constants[name] = constant
                yield name, self._values(value)
            case ast.Attribute(value=owner, attr=name):
                yield from self._set_attribute(owner, name, value)
            case ast.Tuple(elts=parts):
                yield from ((each.id, OBJECT) for each in parts if isinstance(each, ast.Name))

    def _set_attribute(
        self, owner: ast.expr, name: object, value: ast.expr
    ) -> Iterable[tuple[str, Values]]:
        owners = self._values(owner)
        if owners != _one(self._name):
            if isinstance(name, str):
                self._into.assignments.append((owners, name, self._values(value)))
        elif not isinstance(name, str):
            self._is_complete = False
        else:
            yield name, self._values(value)

    def _call(self, call: ast.Call) -> Iterable[tuple[str, Values]]:
        match _called(call), call.func, call.args:
            case "setattr", _, [owner, name, value]:
                yield from self._set_attribute(owner, self._constant(name), value)
            case "extend", ast.Attribute(value=ast.Name(id=listed)), [value]:
                self._extend(listed, self._constant(value))
            case "append", ast.Attribute(value=ast.Name(id=listed)), [value]:
                self._extend(listed, self._constant(ast.List([value])))
            case "remove_undocumented", _, [ast.Name(id="__name__"), *_]:
                self._seal(call)
            case "package_hook", _, _:
                child = self._constant(_argument(call, 1, "child_package_str"))
                if isinstance(child, str):
                    yield child.rpartition(".")[2], _one(child)

    def _seal(self, call: ast.Call) -> None:
        """Early releases import everything, then delete what no docstring or list names."""
        listed = _argument(call, 1, "allowed_exception_list")
        allowed = self._constant(listed) if listed else []
        documented = self._documented(_argument(call, 2, "doc_string_modules"))
        if isinstance(allowed, list) and documented is not None:
            kept = {*allowed, *documented}
            names = self._into.names
            self._into.names = {n: names[n] for n in names if n in kept or n.startswith("_")}
            # A submodule is an attribute once anything has imported it.
            for name in kept - names.keys():
                if self._around.exists(submodule := f"{self._name}.{name}"):
                    self._into.names[name] = _one(submodule)
            self._into.is_sealed = True

    def _documented(self, modules: ast.expr | None) -> list[str] | None:
        if modules is None:
            return sorted(self._into.documented)
        if not isinstance(modules, ast.List):
            return None
        names: set[str] = set()
        for module in modules.elts:
            if (found := self._around.documented(self._values(module))) is None:
                return None
            names |= found
        return sorted(names)

    def _extend(self, name: str, more: str | list[str] | None) -> None:
        before = self._constants.pop(name, None)
        if isinstance(before, list) and isinstance(more, list):
            self._constants[name] = before + more

    def _constant(self, node: ast.expr | None) -> str | list[str] | None:
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name(id=name):
                return self._constants.get(name)
            case ast.List(elts=parts) | ast.Tuple(elts=parts):
                texts = [each for each in map(self._constant, parts) if isinstance(each, str)]
                return texts if len(texts) == len(parts) else None
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                match self._constant(left), self._constant(right):
                    case str(first), str(second):
                        return first + second
                    case list(firsts), list(seconds):
                        return firsts + seconds
            case ast.Call() if _called(node) == "make_all":
                return self._documented(_argument(node, 1, "doc_string_modules"))
        return None

    def _values(self, node: ast.expr) -> Values:
        match node:
            case ast.Name(id=name):
                return self._into.names.get(name) or _one(self._name, name)
            case ast.Attribute(value=owner, attr=name):
                return frozenset(
                    Reference(each.module, (*each.attributes, name))
                    if isinstance(each, Reference)
                    else None
                    for each in self._values(owner)
                )
            case ast.Subscript(value=ast.Attribute(attr="modules"), slice=ast.Name(id="__name__")):
                return _one(self._name)
            case ast.Call() if _called(node) == "KerasLazyLoader":
                mode = self._constant(_argument(node, 1, "mode")) or "v2"
                submodule = self._constant(_argument(node, 2, "submodule"))
                package = self._around.keras(str(mode))
                return _one(f"{package}.{submodule}" if submodule else package)
            case ast.Call() if _called(node) == "LazyLoader":
                if isinstance(target := self._constant(_argument(node, 2, "name")), str):
                    return _one(target)
            case ast.Call() if _called(node) == "LazyContribLoader":
                return _one(f"{self._name}.contrib")
        return OBJECT


def _one(module: str, *attributes: str) -> Values:
    return frozenset([Reference(module, attributes)])


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", "")).lstrip("_")


def _argument(call: ast.Call, position: int, keyword: str) -> ast.expr | None:
    named = (each.value for each in call.keywords if each.arg == keyword)
    return call.args[position] if position < len(call.args) else next(named, None)
