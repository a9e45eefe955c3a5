import pytest

from provisioner.errors import InputError
from provisioner.lockfile import lock_file
from provisioner.model.constraint import Strength
from tests.conftest import SAMPLES

SAMPLE = SAMPLES / "format-3.lock"


def test_the_sample_opens_whole():
    lock = lock_file.read(SAMPLE)
    origins = {(each.label, each.strength): each.origin for each in lock.request.constraints}
    assert origins["opencv-python-headless==4.1.2.30", Strength.TYPED] == "--with"
    assert origins["pyyaml", Strength.RECORDED] == "train.py"
    assert "no wheel for Python 3.9" in origins["python==3.8", Strength.LEARNT]
    assert [(each.name, each.after) for each in lock.departures] == [
        ("fire", None),
        ("tqdm", "4.62.3"),
        ("not-on-any-index-zz", None),
    ]
    assert lock_file.dumps(lock) == SAMPLE.read_text()


def test_the_sample_of_a_pytorch_project_opens_whole():
    sample = SAMPLES / "format-3-project.lock"
    lock = lock_file.read(sample)
    assert (lock.plan.title, lock.listed) == ("PyTorch 1.4.0", ("torch==1.4.0", "tqdm"))
    assert lock.request.code.names == ("torch", "torch.nn.Linear")
    assert lock_file.dumps(lock) == sample.read_text()


def test_a_lock_cut_short_anywhere_is_refused():
    lines = SAMPLE.read_text().splitlines(keepends=True)
    for count in (*range(0, len(lines), 37), *range(len(lines) - 110, len(lines))):
        with pytest.raises(InputError, match="not a whole envforge lock"):
            lock_file.loads("".join(lines[:count]))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('strength = "typed"', 'strength = "firm"'),
        ('range = "==1.0"', 'range = "==1.0; $(id)"'),
        ('range = "==1.0"', 'range = "@ https://example.org/a.whl"'),
        ('"==3.9.*"', '"3.9"'),
        ('framework = "tensorflow"', 'framework = "other"'),
        ("is_exact = false", "is_exact = 0"),
    ],
)
def test_a_damaged_value_is_refused(old, new):
    assert old in SAMPLE.read_text()
    with pytest.raises(InputError, match="not a whole envforge lock"):
        lock_file.loads(SAMPLE.read_text().replace(old, new, 1))
