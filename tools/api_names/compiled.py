"""The names that PyTorch's compiled core adds to its modules, which no source binds.

Its type stubs declare most of them, but lag behind the library. So a name that any release
declares also counts for each release whose library has that text. In doubt a name is offered.
"""

import ast
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping

LIBRARY = "torch/lib/libtorch_python.so"
_FUNCTIONS_STUB = "torch/_C/_VariableFunctions.pyi"  # generated with the functions, from 1.6
_CORE_STUBS = ("torch/_C/__init__.pyi", "torch/__init__.pyi")
_TEXT = re.compile(rb"(?<![ -~])(?!_Z)[ -~]{2,}(?=\0)")
_SIGNATURE = re.compile(r"\0([a-z]\w+)\([^\0]*\)")  # by which a function parses its arguments
# Their names are put together as it starts.
_SCALARS = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")
_TENSOR_TYPES = frozenset(f"{each}Tensor" for each in _SCALARS)
_PROFILER_TYPES = frozenset(["ProfilerConfig", "ProfilerEvent", "ProfilerState"])
# What installed releases (1.0, 1.4, 1.7, 1.10, 2.1 and 2.16) have and their stubs leave out.
_UNDECLARED = """
    AVG ArgumentSpec Capsule Code CompleteArgumentSpec DeepCopyMemoTable DynamicType ExecutionPlan
    ExecutionPlanState ExtraFilesMap FatalError Gradient GraphExecutor OperatorInfo PyObjectType SUM
    ScriptClass ScriptClassFunction ScriptDictIterator ScriptDictKeyIterator ScriptListIterator
    ScriptObjectProperty StaticModule StaticRuntime binary_cross_entropy_with_logits clamp_
    cosine_embedding_loss cpp ctc_loss dsmm get_autocast_ipu_dtype get_autocast_xla_dtype has_mlc
    hinge_embedding_loss hsmm is_autocast_ipu_enabled is_autocast_xla_enabled kl_div
    margin_ranking_loss read_vitals register_batch_operator saddmm set_autocast_ipu_dtype
    set_autocast_ipu_enabled set_autocast_xla_dtype set_autocast_xla_enabled set_vital spmm
    to_batch_graph triplet_margin_loss vitals_enabled
"""
# Another library names these. They came no earlier than bits8.
_NARROW_TYPES = {"bit", *(f"{sign}int{bits}" for sign in ("", "u") for bits in range(1, 8))}


def texts_of(library: bytes) -> bytes:
    """What is worth keeping of it: its texts, each between zeros, without C++'s own symbols."""
    return b"\0".join([b"", *sorted(set(_TEXT.findall(library))), b""])


def _declared(wheel: zipfile.ZipFile, stubs: Iterable[str]) -> Iterator[str]:
    for path in set(stubs) & set(wheel.namelist()):
        for statement in ast.parse(wheel.read(path)).body:
            match statement:
                case (
                    ast.FunctionDef(name=name)
                    | ast.ClassDef(name=name)
                    | ast.AnnAssign(target=ast.Name(id=name))
                ) if not name.startswith("_"):
                    yield name


def compiled_names(wheels: Mapping[str, zipfile.ZipFile]) -> dict[str, dict[str, frozenset[str]]]:
    """For each release, the modules that are whole once they have these names."""
    core = {release: set(_declared(each, _CORE_STUBS)) for release, each in wheels.items()}
    functions = {key: set(_declared(each, [_FUNCTIONS_STUB])) for key, each in wheels.items()}
    early = [release for release in wheels if not functions[release]]  # one stub has both kinds
    of_core = set(_UNDECLARED.split()).union(*(core[e] for e in wheels if e not in early))
    of_early = set().union(*(core[each] for each in early), next(filter(None, functions.values())))
    found = {}
    for release, wheel in wheels.items():
        texts, source = wheel.read(LIBRARY).decode(), wheel.read("torch/__init__.py").decode()
        names = core[release] | functions[release] | _TENSOR_TYPES
        # A linker stores a text as the end of a longer one where it can.
        likely = of_core | of_early if release in early else of_core
        names |= {each for each in likely if f"{each}\0" in texts or f'"{each}"' in source}
        if release in early:
            names |= set(_SIGNATURE.findall(texts))
        if "bits8" in names:
            names |= _NARROW_TYPES
        found[release] = {
            "torch": frozenset(names),
            "torch.autograd": _PROFILER_TYPES,
            **dict.fromkeys(("torch.cuda", "torch.sparse", "torch.cuda.sparse"), _TENSOR_TYPES),
        }
    return found
