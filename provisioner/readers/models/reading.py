"""Saved models as constraints: given with -r, or found in a project's folder."""

import contextlib
import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.errors import InputError
from provisioner.frameworks.tensorflow.eras import KERAS_3_FROM, LAST_WITH_KERAS_2
from provisioner.matrix.releases import minor_of
from provisioner.model.constraint import Constraint, Purpose, Reading, Strength
from provisioner.model.evidence import Effect, Fact, Topic
from provisioner.model.period import Period
from provisioner.model.request import Request, parse_version_range
from provisioner.readers.folder.walk import Tree, place
from provisioner.readers.lists.constraints import file_of
from provisioner.readers.models.bounded import UnreadableModelError
from provisioner.readers.models.formats import (
    GRAPH,
    SUFFIXES,
    SavedModel,
    UnsignedModelError,
    read_model,
)
from provisioner.requirements import named, overlap
from provisioner.resolver.candidate import in_words
from provisioner.system.locations import read_data

MODEL_LIMIT = 8  # of a folder's
MODELS_OF = "keras"  # only a framework with this module loads them
_FIRST = Version("1.0")
_FORMAT = "The model's format"
_OTHER_BACKENDS = ("theano", "cntk", "mxnet")  # Keras 3's all write the same file


def read_models(paths: Sequence[Path], options: Request, *, is_all: bool) -> Reading:
    """With `is_all`, -r names nothing else, so one of them or --tf must say which TensorFlow."""
    found, unsigned = [], []
    for path in paths:
        where = place(path.absolute().name)
        try:
            found.append((read_model(path), where))
        except UnsignedModelError as error:
            unsigned.append(
                Fact(Topic.FILE, "A model", f"is no guide: {error}", where, Effect.UNMET)
            )
        except UnreadableModelError as error:
            message = f"{where} cannot be read as a saved model: {error}."
            hint = "fetch or save it again; or leave it out, and give a version, such as --tf 2.6"
            raise InputError("bad-model", message, [hint]) from None
    if is_all and options.version is None and unsigned and not found:
        hints = [
            "give the whole model, as model.save() writes it",
            "or a version, such as --tf 2.6",
        ]
        raise InputError("bad-model", unsigned[0].cited, hints)
    # A release loads the files of earlier ones, so the newest file speaks for all.
    found.sort(key=lambda each: _age(each[0]), reverse=True)
    reading = _given(*found[0]) if found else Reading()
    return reading + Reading(
        constraints=tuple(each for one in found for each in _python(*one)),
        evidence=(
            *unsigned,
            *_overruled(reading, options),
            *(each for one in found for each in _backend(*one)),
        ),
    )


def models_in(tree: Tree) -> Reading:
    """Only a floor: weights that came from other people are often older than the project."""
    named_so = (each for each in tree.files if each.suffix.lower() in SUFFIXES)
    found = []
    for path in [e for e in named_so if e.suffix != ".pb" or e.name == GRAPH][:MODEL_LIMIT]:
        with contextlib.suppress(UnreadableModelError):  # most HDF5 files are data
            found.append((read_model(tree.root / path), place(path)))
    model, where = max(found, key=lambda each: _age(each[0]), default=(None, ""))
    if model is None or (floor := _writers(model)[0]) == _FIRST:
        return Reading()
    claim = _on("tensorflow", f">={floor}", Strength.HINTED, _label(model), where)
    return Reading(constraints=(replace(claim, topic=Topic.STATEMENT, purpose=Purpose.LIMIT),))


def _writers(model: SavedModel) -> tuple[Version, Version | None]:
    """The first and last release that can have written it. No last if the file sets none."""
    if model.tensorflow:
        return (max(minor_of(model.tensorflow), _FIRST),) * 2
    if model.keras is None:
        return Version(read_data("models")["bare_weights_from"]), None
    if row := read_data("models")["tf_keras"].get(model.keras):
        return Version(row[0]), Version(row[-1])
    keras = _keras(model)
    if keras.major >= 3:
        return KERAS_3_FROM, None
    if keras >= Version("2.5"):  # tf-keras goes on numbering itself so, and writes Keras 2's files
        return (min(minor_of(keras), LAST_WITH_KERAS_2),) * 2
    return _FIRST, None


def _keras(model: SavedModel) -> Version:
    return Version((model.keras or "0").removesuffix("-tf"))


def _age(model: SavedModel) -> tuple[Version, Version]:
    return _writers(model)[0], _keras(model)


def _label(model: SavedModel) -> str:
    writer = f"Keras {model.keras}" if model.keras else f"TensorFlow {model.tensorflow}"
    return f"A model from {writer}" if model.keras or model.tensorflow else _FORMAT


def _on(name: str, versions: str, strength: Strength, wording: str, where: str) -> Constraint:
    return Constraint(
        requirement=named(name, versions),
        strength=strength,
        origin=file_of(where),
        where=where,
        wording=wording,
    )


def _given(model: SavedModel, where: str) -> Reading:
    """What can load it binds. Its own release is preferred, and gives way to the card."""
    first, last = _writers(model)
    is_signed = bool(model.keras or model.tensorflow)
    end = f",<{KERAS_3_FROM}" if is_signed and first < KERAS_3_FROM else ""
    binding = _on("tensorflow", f">={first}{end}", Strength.GIVEN, _FORMAT, where)
    if not is_signed:
        return Reading(constraints=(binding,))
    if last:
        own = f">={first},<{last.major}.{last.minor + 1}"
        writer = _on("tensorflow", own, Strength.RECORDED, _label(model), where)
        return Reading(constraints=(binding, replace(writer, topic=Topic.STATEMENT)))
    keras = _on("keras", f"=={_keras(model)}", Strength.RECORDED, _label(model), where)
    day = model.day and min(model.day, datetime.date.today())
    period = Period(day, "the day on which the model was saved", where) if day else None
    return Reading(constraints=(binding, keras), period=period)


def _overruled(reading: Reading, options: Request) -> Iterator[Fact]:
    """--tf wins, as it does over a list. A bridge is there to load such files."""
    asked = parse_version_range(options.version or "latest")
    for each in () if options.route.bridge else reading.constraints[:1]:
        if not overlap(asked, each.requirement.specifier):
            conclusion = f"is for TensorFlow {each.requirement.specifier}, so it may not load"
            yield each.fact(conclusion, Effect.UNMET)


def _python(model: SavedModel, where: str) -> Iterator[Constraint]:
    if model.pythons:
        wording = f"Python {in_words(SpecifierSet(model.pythons))} for a Lambda layer"
        yield _on("python", model.pythons, Strength.WRITTEN, wording, where)


def _backend(model: SavedModel, where: str) -> Iterator[Fact]:
    if model.backend in _OTHER_BACKENDS:
        conclusion = f"was trained on {model.backend}, so check its results on TensorFlow"
        yield Fact(Topic.FILE, "A model", conclusion, where, Effect.UNMET)
