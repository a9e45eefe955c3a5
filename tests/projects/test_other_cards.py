"""One lock serves every card."""

import pytest

from provisioner.lockfile import lock_file
from provisioner.matrix.files import load_matrix
from provisioner.requirements import pin_of
from tests.packages import TENSORFLOW
from tests.projects.conftest import LOCK, installed, versions, write_list

ADA, HOPPER, BLACKWELL = (("--gpu", name) for name in ("RTX 4070", "H100", "RTX 5090"))


def shared(found):
    return {n: v for n, v in found.items() if not n.startswith(("nvidia", "tensorflow"))}


@pytest.mark.parametrize(
    ("author", "colleague"), [(["--cpu"], ADA), (ADA, ["--cpu"]), (ADA, HOPPER), (ADA, [])]
)
def test_only_cuda_and_the_build_differ(project, clone, do, author, colleague):
    do("create", *author)
    do("upgrade", "frames")
    text, theirs = LOCK.read_text(), shared(installed())
    clone()
    plan = do("create", "--locked", *colleague).json["plan"]
    assert (shared(installed()), LOCK.read_text(), plan["moved"]) == (theirs, text, [])
    is_for_gpu = colleague != ["--cpu"]
    assert (plan["cuda"] is not None) == is_for_gpu == ("nvidia-cudnn-cu12" in installed())
    assert {"tensorflow", "tensorflow-cpu"} & installed().keys() == {plan["distribution"]}
    assert do("sync").json["applied"] is False


@pytest.mark.slow
def test_a_colleague_s_changes_reach_the_lock_on_its_own_stack(made, clone, do):
    plan = lock_file.read(LOCK).plan
    clone()
    do("create", *ADA)
    do("add", "plots")
    write_list("frames", "bars")
    do("sync")
    do("upgrade", "bars")
    assert (shared(versions()), installed()["bars"]) == (shared(installed()), "2.0")
    assert lock_file.read(LOCK).plan.identity == plan.identity
    assert "RTX" not in LOCK.read_text() and "nvidia-cudnn-cu12" in installed()


def test_a_new_card_changes_the_environment_in_place(made, do):
    text = LOCK.read_text()
    do("create", *ADA)
    assert ("nvidia-cudnn-cu12" in installed(), LOCK.read_text()) == (True, text)
    assert do("create").json["plan"]["cuda"]  # with no card in sight, as on a login node


def test_any_lock_is_fitted_to_a_card_that_is_named(made, do, envforge):
    LOCK.rename("../given.lock")
    do("create", "../env", "--lock", "../given.lock", *ADA)
    assert shared(installed("../env")) == shared(versions("../given.lock"))
    refusal = envforge("create", "../other", "--lock", "../given.lock", *BLACKWELL, "--json")
    assert refusal.error == (3, "gpu-too-new")
    assert not any("--tf" in each for each in refusal.json["error"]["hints"])


@pytest.mark.slow
def test_what_had_to_move_is_said_and_stays_out_of_the_lock(project, clone, do, index, envforge):
    do("create", "--cpu")
    do("upgrade", "frames")
    text = LOCK.read_text()
    clone()
    later = envforge("resolve", "-r", ".", *BLACKWELL, "--json").json["plan"]
    release = load_matrix().release_of(later["tensorflow"])
    release = load_matrix().repaired.get(release.version, release)
    index("tensorflow", later["tensorflow"], "2023-11-14", ["numpy", "helper"])
    index("tf-keras", f"{release.version}.0", "2023-11-14")
    stacks = (each for stack in release.stacks for each in stack.pypi)
    for rule in {*stacks, *release.cuda_packages}:
        index(rule.name, pin_of(rule), "2023-10-01")
    made = do("create", *BLACKWELL).json
    moved = {each["name"]: (each["from"], each["to"]) for each in made["plan"]["moved"]}
    assert moved["tensorflow"] == (TENSORFLOW, later["tensorflow"])
    assert (installed(made["path"])["frames"], LOCK.read_text()) == ("2.0", text)
    do("add", "bars")
    assert (versions()["tensorflow-cpu"], "bars" in versions()) == (TENSORFLOW, True)
    assert "bars" in installed(made["path"]) and do("sync").json["applied"] is False
