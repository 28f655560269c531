"""What counts as each outcome. A recipe sets these, and a model file keeps them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Days = Annotated[int, Meta(ge=0, le=3650)]
PositiveDays = Annotated[int, Meta(ge=1, le=3650)]


class BaseRule(Struct, tag_field="kind", frozen=True, kw_only=True, forbid_unknown_fields=True):
    same_relapse_days: Annotated[
        Days, Meta(description="An onset sooner than this after a counted one is the same relapse.")
    ] = 30


class WorseningRule(BaseRule, tag="worsening", frozen=True, kw_only=True):
    """Confirmed disability worsening on the EDSS."""

    step: Annotated[
        Literal["msbase", "msprog"],
        Meta(description="Half a point is a step from EDSS 6.0 (msbase) or from 5.5 (msprog)."),
    ] = "msbase"
    milestone: Annotated[
        Literal[4, 6] | None,
        Meta(description="The outcome is reaching this EDSS from below, in place of a step."),
    ] = None
    confirmation_days: Annotated[
        PositiveDays, Meta(description="The confirming visit is at least this long after onset.")
    ] = 168
    confirmation_limit_days: Annotated[
        PositiveDays | None, Meta(description="A visit later than this after onset cannot confirm.")
    ] = None
    sustained: Annotated[
        bool, Meta(description="The change must also hold through the patient's last EDSS.")
    ] = False
    relapse_shadow_days: Annotated[
        Days, Meta(description="An EDSS is clear once this long has passed since a relapse began.")
    ] = 30
    reference_age_days: Annotated[
        Days, Meta(description="A landmark needs a clear EDSS that is at most this old.")
    ] = 365
    reference: Annotated[
        Literal["fixed", "roving"],
        Meta(description="A confirmed improvement lowers a roving reference, but not a fixed one."),
    ] = "fixed"
    new_reference: Annotated[
        Literal["confirming", "least_changed"],
        Meta(description="Which score, from onset to confirmation, becomes the next reference."),
    ] = "confirming"
    pira_only: Annotated[
        bool, Meta(description="Only progression independent of relapse activity is the outcome.")
    ] = False
    raw_days: Annotated[
        Days, Meta(description="A worsening that begins within this long of a relapse is RAW.")
    ] = 90
    pira_before_days: Annotated[
        Days, Meta(description="PIRA has no relapse this long before its onset or confirmation.")
    ] = 90
    pira_after_days: Annotated[
        Days, Meta(description="PIRA has no relapse this long after its onset or confirmation.")
    ] = 30

    def __post_init__(self) -> None:
        limit = self.confirmation_limit_days
        if limit is not None and limit < self.confirmation_days:
            raise ValueError(
                f"confirmation_limit_days {limit} is below confirmation_days "
                f"{self.confirmation_days}, so no visit could confirm (raise it or leave it out)"
            )


class SpmsRule(BaseRule, tag="spms", frozen=True, kw_only=True):
    """Conversion from a relapsing to a secondary progressive course."""

    definition: Annotated[
        Literal["recorded", "lorscheider"],
        Meta(description="The course as the clinic records it, or the rule of Lorscheider 2016."),
    ] = "recorded"
    confirmation_days: Annotated[
        PositiveDays, Meta(description="For Lorscheider's rule, how long the rise must hold.")
    ] = 90
    relapse_shadow_days: Annotated[
        Days, Meta(description="For Lorscheider's rule, how long after a relapse an EDSS is clear.")
    ] = 30


class ActivityRule(BaseRule, tag="activity", frozen=True, kw_only=True):
    """A relapse, a new or enhancing lesion, or conversion from CIS."""


Rule = WorseningRule | SpmsRule | ActivityRule

DEFAULT_RULES: dict[str, Rule] = {
    "worsening": WorseningRule(),
    "spms": SpmsRule(),
    "activity": ActivityRule(),
}
