import re
from pathlib import Path

import pytest

from ranvier.clinical.features import parse_feature
from ranvier.models.recipes import Outcome, load_recipe
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.rules import WorseningRule

DEFAULT = load_recipe("default")


@pytest.fixture
def written(tmp_path):
    def load(text):
        (tmp_path / "clinic.toml").write_text(text)
        return load_recipe(str(tmp_path / "clinic.toml"))

    return load


def test_the_default_names_each_feature_once_and_its_core_among_them():
    assert len({parse_feature(name) for name in DEFAULT.features}) == len(DEFAULT.features)
    assert set(DEFAULT.core_features) < set(DEFAULT.features)


def test_an_empty_file_is_the_default_under_the_files_name(written):
    recipe = written("")
    assert recipe.name == "clinic"
    assert (recipe.features, recipe.outcomes) == (DEFAULT.features, DEFAULT.outcomes)


def test_the_example_in_the_manual_means_what_it_says(written):
    manual = (Path(__file__).parents[2] / "docs/models.md").read_text()
    recipe = written(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    assert recipe.features == [*DEFAULT.features, "extra_gfap", "extra_gfap_slope_last_24m"]
    assert recipe.outcomes == {
        "worsening": Outcome(WorseningRule(confirmation_days=90), [1, 2, 5]),
        "pira": Outcome(WorseningRule(pira_only=True), [2, 3]),
        "activity": DEFAULT.outcomes["activity"],
    }


def test_the_core_is_what_remains_of_the_defaults_unless_it_is_named(written):
    assert written('features = ["sdmt", "edss"]').core_features == ["edss"]
    recipe = written('features = ["edss"]\ncore_features = ["extra_gfap"]')
    assert (recipe.features, recipe.core_features) == (["edss", "extra_gfap"], ["extra_gfap"])


def test_the_cnn_goes_with_its_score_unless_it_is_named(written):
    assert (written("").cnn, written('features = ["edss"]').cnn) == ("compact", "none")
    recipe = written('features = ["edss"]\ncnn = "lmdln"')
    assert (recipe.cnn, recipe.features) == ("lmdln", ["edss", "cnn_score"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("features = [", "Invalid value"),
        ("feature = []", "unknown field `feature`"),
        ("features = []", "features"),
        ('more_features = ["edds"]', "there is no feature 'edds'"),
        ('cnn = "codln"', "Invalid enum value 'codln'"),
        ('more_features = ["cnn_score_change"]', "'cnn_score_change' cannot be learnt from"),
        ("[outcomes.pira]", "outcome 'pira' needs a `rule`"),
        ("[outcomes.spms]\npira_only = true", "outcome 'spms': .*unknown field `pira_only`"),
        ("[outcomes.spms]\nhorizons_years = [0.5]", "outcome 'spms': .*horizons_years"),
        ('[outcomes."a.b"]\nrule = "spms"', r"outcome 'a\.b' needs a name of lower-case"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(written, text, cause):
    with pytest.raises(RanvierError, match=rf"clinic\.toml: .*{cause}"):
        written(text)


def test_an_unknown_name_says_what_a_recipe_can_be():
    with pytest.raises(RanvierError, match="give `default` or the path of a TOML file"):
        load_recipe("defualt")
