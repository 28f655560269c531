import msgspec
import pytest

from ranvier.schemas.rules import DEFAULT_RULES, Rule, WorseningRule


def test_a_recipe_names_only_the_settings_it_changes():
    recipe = 'kind = "worsening"\nmilestone = 6\nreference = "roving"'
    assert msgspec.toml.decode(recipe, type=Rule) == WorseningRule(milestone=6, reference="roving")


@pytest.mark.parametrize("kind", ["worsening", "spms", "activity"])
def test_a_kind_alone_gives_the_default_rule_which_survives_being_saved(kind):
    rule = msgspec.convert({"kind": kind}, Rule)
    assert rule == DEFAULT_RULES[kind]
    assert msgspec.json.decode(msgspec.json.encode(rule), type=Rule) == rule


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"kind": "worsening", "confirmation_dyas": 84}, "confirmation_dyas"),
        ({"kind": "worsening", "confirmation_days": 0}, ">= 1"),
        ({"kind": "worsening", "milestone": 5}, "milestone"),
        ({"kind": "worsening", "confirmation_limit_days": 167}, "no visit could confirm"),
        ({"kind": "activity", "pira_only": True}, "pira_only"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(settings, complaint):
    with pytest.raises(msgspec.ValidationError, match=complaint):
        msgspec.convert(settings, Rule)
