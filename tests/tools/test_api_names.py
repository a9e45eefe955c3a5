import io
import zipfile

import pytest

from provisioner.frameworks.api_names import look_up, releases_of
from tests.packages import zip_of
from tools.api_names.compiled import LIBRARY, compiled_names, texts_of
from tools.api_names.site import Site
from tools.api_names.table import merge


def graph(files):
    with zipfile.ZipFile(io.BytesIO(), "w") as archive:
        for path, source in files.items():
            archive.writestr(path, source)
        return Site([archive]).graph("p")


def test_stars_lists_deletions_and_lazy_loaders_are_followed():
    root, *rest = graph(
        {
            "p/__init__.py": "from p._a import *\ndel gone\nlazy = _LazyLoader('x', {}, 'p._b')",
            "p/_a.py": "__all__ = ['kept']\n__all__ += ['gone']\nkept = gone = hidden = 1",
            "p/_b/__init__.py": "def inner(async=1): pass",
        }
    )
    assert (root.is_complete, root.children) == (True, {"kept": None, "lazy": 1})
    assert rest == [(True, {"inner": None})]


def test_undocumented_names_are_dropped_only_from_the_module_that_is_named():
    source = "'''\n@@a\n'''\na = b = c = 1\nremove_undocumented({}, ['b'])"
    assert list(graph({"p/__init__.py": source.format("__name__")})[0].children) == ["a", "b"]
    assert "c" in graph({"p/__init__.py": source.format("a.__name__")})[0].children


def test_a_module_that_cannot_be_read_whole_is_incomplete():
    for source in ("from elsewhere import *", "globals()[n] = 1", "print 'python 2'"):
        assert not graph({"p/__init__.py": source})[0].is_complete


def test_releases_merge_although_modules_refer_to_each_other():
    graphs = [graph({"p/__init__.py": f"import p\n{name} = 1"}) for name in ("old", "new")]
    assert merge(graphs) == [[0b11, {"new": 0b10, "old": 0b01, "p": [0b11, 0]}]]


def test_what_is_hidden_from_type_checkers_is_bound():
    source = "if TYPE_CHECKING:\n    typed = 1\nif not TYPE_CHECKING:\n    real = 1"
    assert list(graph({"p/__init__.py": source})[0].children) == ["real"]


def test_a_module_that_swaps_itself_for_an_object_is_incomplete():
    assert not graph({"p/__init__.py": "sys.modules[__name__] = Flags()"})[0].is_complete


def torch_wheel(texts, files):
    library = texts_of(b"\x7fELF\0" + b"\0".join(texts) + b"\0")
    files = {"torch/__init__.py": "from torch._C import *", LIBRARY: library, **files}
    return zipfile.ZipFile(io.BytesIO(zip_of(files)))


def test_compiled_names_come_from_stubs_and_from_the_library():
    stubs = {
        "torch/_C/_VariableFunctions.pyi": "def clone(): ...\ndef tile(): ...",
        "torch/_C/__init__.pyi": "class Size: ...\nhalf: dtype\nfloat8: dtype",
    }
    wheels = {
        "old": torch_wheel([b"rfft(Tensor input)", b"native_clone", b"torch.Size", b"half"], {}),
        "new": torch_wheel([b"fft_rfft(Tensor input)", b"rfft"], stubs),
    }
    compiled = compiled_names(wheels)
    old, new = (Site([wheels[each]], compiled[each]).graph("torch")[0] for each in wheels)
    assert old.is_complete and new.is_complete
    assert old.children.keys() - new.children.keys() == {"rfft"}
    assert new.children.keys() - old.children.keys() == {"tile", "float8"}


def test_pytorchs_modules_are_followed_only_under_their_own_names():
    files = {"torch/nn/__init__.py": "", "torch/nn/functional.py": "import torch\nrelu = 1"}
    nodes = Site([torch_wheel([], files)]).graph("torch")
    nn = nodes[nodes[0].children["nn"]]
    assert nodes[nn.children["functional"]] == (True, {"relu": None, "torch": None})


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("torch._six", "1.0", "1.13"),
        ("torch._six.container_abcs", "1.0", "1.8"),
        ("torch.rfft", "1.0", "1.7"),
        ("torch.compile", "2.0", None),
        ("torch.cuda.amp.autocast", "1.6", None),
        ("torch.from_numpy", "1.0", None),
        ("torchvision.models.utils", "1.1", "1.9"),
        ("torchvision.transforms.Scale", "1.0", "1.10"),
        ("torchvision.transforms.functional_tensor", "1.4", "2.1"),
    ],
)
def test_the_shipped_tables_date_pytorchs_names(name, first, last):
    found = look_up(name)
    assert found.possible == found.confirmed
    assert str(found.possible[0]) == first
    assert str(found.possible[-1]) == (last or str(releases_of("torch")[-1]))
