import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from ranvier.models.files import load_model, save_model
from ranvier.schemas.errors import RanvierError


def test_a_saved_model_gives_the_same_risks_and_description(model, rows, tmp_path):
    path = save_model(model, tmp_path / "models")
    loaded = load_model(tmp_path / "models", model.version)
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))
    assert (loaded.version, loaded.description) == (model.version, model.description)
    assert path.stat().st_mode & 0o777 == 0o600
    assert save_model(loaded, tmp_path / "models") == path
    assert list(path.parent.iterdir()) == [path]


def test_the_file_is_plain_safetensors_without_patient_ids(model, records, tmp_path):
    path = save_model(model, tmp_path)
    with safetensors.safe_open(path, "numpy") as opened:
        assert json.loads(opened.metadata()["ranvier"])["provenance"]["digest"] == "c0ffee"
    assert not any(record[0].patient.encode() in path.read_bytes() for record in records)


def test_a_file_of_the_first_format_still_opens_and_scores():
    """The file was put together from round numbers, and must never be written again.

    Its score is 0.5 * EDSS - 1, plus 0.25 from one tree where EDSS is above 5. A missing EDSS
    counts as 2. The event's yearly rate is 0.1 * exp(score), and that of death is 0.01.
    """
    (path,) = Path(__file__).with_name("format_1").iterdir()
    rates = 0.1 * np.exp([0, 1, 2.25])
    expected = rates / (rates + 0.01) * (1 - np.exp(-2 * (rates + 0.01)))
    risks = load_model(path.parent, path.stem).predict(np.array([[np.nan], [4], [6]]))
    assert risks.ravel() == pytest.approx(expected)


@pytest.mark.parametrize(
    "version", ["", "../../secret", "ABCDEF012345", "0123456789ab\n", "0" * 13]
)
def test_a_malformed_version_is_refused(tmp_path, version):
    with pytest.raises(RanvierError, match="is not a model version"):
        load_model(tmp_path, version)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(RanvierError, match="No such file"):
        load_model(tmp_path, "0123456789ab")


@pytest.mark.parametrize("damage", [lambda b: b[:-8], lambda b: b[:-1] + bytes([b[-1] ^ 1])])
def test_a_damaged_file_is_refused(model, tmp_path, damage):
    path = save_model(model, tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(RanvierError, match="is damaged"):
        load_model(tmp_path, model.version)


def test_a_file_under_another_models_name_is_refused(model, tmp_path):
    save_model(model, tmp_path).rename(tmp_path / "0123456789ab.safetensors")
    with pytest.raises(RanvierError, match="holds another model"):
        load_model(tmp_path, "0123456789ab")


def load_rightly_named(content, folder):
    version = hashlib.sha256(content).hexdigest()[:12]
    (folder / f"{version}.safetensors").write_bytes(content)
    return load_model(folder, version)


def test_a_newer_format_asks_for_an_upgrade(model, tmp_path):
    newer = model.content.replace(rb"\"format\":1", rb"\"format\":2")
    with pytest.raises(RanvierError, match=r"written in format 2.*upgrade Ranvier"):
        load_rightly_named(newer, tmp_path)


@pytest.mark.parametrize("content", [b"", b"plain text", safetensors.numpy.save({"a": np.ones(2)})])
def test_a_file_of_another_kind_is_refused(tmp_path, content):
    with pytest.raises(RanvierError, match="not a Ranvier model"):
        load_rightly_named(content, tmp_path)


@pytest.mark.parametrize(
    ("array", "change"),
    [
        ("worsening.event.score.terms.columns", lambda columns: columns + 1000),
        ("worsening.event.score.weights", lambda weights: weights[1:]),
        ("worsening.death.rates", lambda rates: rates[1:]),
        ("worsening.edges_years", lambda edges: edges / 10),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(model, tmp_path, array, change):
    with safetensors.safe_open(save_model(model, tmp_path), "numpy") as opened:
        metadata = opened.metadata()
    arrays = safetensors.numpy.load(model.content)
    arrays[array] = change(arrays[array])
    with pytest.raises(RanvierError, match="do not match"):
        load_rightly_named(safetensors.numpy.save(arrays, metadata), tmp_path)


def test_a_folder_that_cannot_be_written_is_named(model, tmp_path):
    (tmp_path / "models").touch()
    with pytest.raises(RanvierError, match=r"cannot save a file in .*models"):
        save_model(model, tmp_path / "models")
