import pytest
from packaging.version import Version

from provisioner.frameworks.api_names import (
    PACKAGES,
    look_up,
    names_under,
    releases_of,
    tabled_release,
)


@pytest.mark.parametrize(
    ("name", "first", "last", "decided_by"),
    [
        ("tensorflow.contrib.slim.conv2d", "1.0", "1.15", "tensorflow.contrib"),
        ("tensorflow.Session.run", "1.0", "1.15", "tensorflow.Session"),
        ("tensorflow.summary.FileWriter", "1.0", "1.15", "tensorflow.summary.FileWriter"),
        ("tensorflow.estimator.Estimator", "1.1", "2.15", "tensorflow.estimator"),
        ("tensorflow.compat.v1.layers.dense", "1.13", "2.15", "tensorflow.compat.v1.layers.dense"),
        ("keras.wrappers.scikit_learn", "0.2.0", "2.12.0", "keras.wrappers.scikit_learn"),
        ("tensorflow_hub.Module", "0.1.1", "0.15.0", "tensorflow_hub.Module"),
    ],
)
def test_a_name_bounds_the_release(name, first, last, decided_by):
    found = look_up(name)
    assert (str(found.possible[0]), str(found.possible[-1])) == (first, last)
    assert found.decided_by == decided_by
    assert sorted(found.possible + found.missing) == list(releases_of(found.package))


@pytest.mark.parametrize(
    ("name", "known_prefix"),
    [
        ("tensorflow.keras.layers.Dense.call", "tensorflow.keras.layers.Dense"),
        ("tensorflow.keras.Model.no_such_method", "tensorflow.keras.Model"),
        ("tensorflow.float32.max.real", "tensorflow.float32"),
        ("tensorflow.__version__", "tensorflow"),
    ],
)
def test_nothing_is_ruled_out_where_the_table_ends(name, known_prefix):
    found = look_up(name)
    assert (found.known_prefix, found.confirmed) == (known_prefix, ())
    assert found.possible == look_up(known_prefix).possible


def test_a_model_s_methods_are_confirmed():
    assert look_up("tensorflow.keras.Sequential.predict_classes").confirmed[-1] == Version("2.5")


def test_a_typing_mistake_never_existed():
    found = look_up("keras.wrappers.sckit_learn.KerasClassifier")
    assert found.never_existed
    assert (found.decided_by, found.known_prefix) == (
        "keras.wrappers.sckit_learn",
        "keras.wrappers",
    )
    assert "scikit_learn" in names_under(found.known_prefix)


def test_other_packages_are_unknown():
    assert look_up("numpy.array") is None
    assert releases_of("numpy") == names_under("numpy") == ()


def test_an_installed_version_finds_its_release():
    assert tabled_release("tensorflow", Version("2.6.5")) == Version("2.6")
    assert tabled_release("keras", Version("2.2.4")) == Version("2.2.4")
    assert tabled_release("keras", Version("3.3.0")) == Version("3.3.3")
    assert tabled_release("keras", Version("99.0")) is None


def test_the_tables_cover_the_matrix(matrix):
    assert releases_of("tensorflow") == tuple(each.version for each in matrix.releases)
    assert all(map(releases_of, PACKAGES))
