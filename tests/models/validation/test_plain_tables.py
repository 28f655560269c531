import numpy as np
import pytest
from scipy.stats import norm

from ranvier.feeds.rules import FileSettings
from ranvier.models.validation.leaks import Verdict, screen
from ranvier.models.validation.plain_table import PlainTable, Variable, read_plain_table
from ranvier.models.validation.table_models import LOGISTIC, cross_validate, stratified_folds
from ranvier.models.validation.table_report import evaluate_table
from ranvier.schemas.errors import RanvierError
from tests.workspaces import environment, ranvier, rows_of

ROWS = 2000
EVENT = np.arange(ROWS) % 2 == 0
NOISE = np.random.default_rng(0).normal(size=ROWS)


def test_the_mexican_cis_table_loses_its_three_leaks_and_scores_as_published(public_data, tmp_path):
    file = public_data / "clinical/cis_mexico.csv"
    done = ranvier(environment(tmp_path), "evaluate", file, "--label", "group", cwd=tmp_path)
    folder = tmp_path / "evaluations/cis_mexico"
    assert done.stdout == f"{folder / 'report.html'}\n"
    assert "group = 1 in 125 of 273" in done.stderr

    columns = rows_of((folder / "table_columns.csv").read_text())
    left_out = [row["Column"] for row in columns if row["Verdict"].startswith("left out")]
    assert left_out == ["column 1", "Initial_EDSS", "Final_EDSS"]
    assert all(f"{name}: left out" in done.stderr for name in left_out)
    model = rows_of((folder / "table_scores.csv").read_text())[0]
    assert float(model["AUC"]) == pytest.approx(0.89, abs=0.03)  # Luu 2024


def table_of(*variables):
    return PlainTable("t.csv", "y", "1", EVENT, list(variables), 0, [])


def with_auc(auc):
    return NOISE + EVENT * norm.ppf(auc) * 2**0.5


@pytest.mark.parametrize(
    ("variable", "verdict"),
    [
        (Variable("x", with_auc(0.82)), Verdict.USED),
        (Variable("x", with_auc(0.88)), Verdict.SUSPECT),
        (Variable("x", with_auc(0.93)), Verdict.SUSPECT),
        (Variable("x", with_auc(0.97)), Verdict.LEAK),
        (Variable("x", with_auc(0.03)), Verdict.LEAK),
        (Variable("gaps", np.where(EVENT, np.nan, NOISE)), Verdict.LEAK),
        (Variable("half_known", np.where(NOISE > 0, np.nan, EVENT)), Verdict.LEAK),
        (Variable("four_known", np.where(np.arange(ROWS) < 4, EVENT, np.nan)), Verdict.USED),
        (Variable("middle_code", np.where(EVENT, 2.0, 2 + np.sign(NOISE))), Verdict.LEAK),
        (Variable("text", EVENT * 1.0, ["cis", "ms"]), Verdict.LEAK),
        (Variable("name", np.arange(ROWS) * 1.0, [*map(str, range(ROWS))]), Verdict.IDENTIFIER),
        (Variable("Patient ID", NOISE), Verdict.IDENTIFIER),
        (Variable("x", np.ones(ROWS)), Verdict.CONSTANT),
        (Variable("x", np.full(ROWS, np.nan)), Verdict.CONSTANT),
    ],
)
def test_the_guard_judges_a_column_by_its_value_and_its_gaps(variable, verdict):
    assert screen(table_of(variable), stratified_folds(EVENT))[0].verdict is verdict


def test_the_guard_can_be_overridden_both_ways_and_still_warns():
    table = table_of(Variable("Leak", EVENT * 1.0), Variable("age", NOISE))
    kept, dropped = screen(table, stratified_folds(EVENT), keep=["leak"], drop=["age"])
    assert kept.is_used
    assert "gives the outcome away" in kept.warning
    assert not dropped.is_used


def test_a_table_of_nothing_but_leaks_is_refused_with_their_names():
    with pytest.raises(RanvierError, match=r"no column is left(.|\n)*final: left out"):
        evaluate_table(table_of(Variable("final", EVENT * 1.0)))


def test_many_columns_of_noise_predict_nothing():
    noise = np.random.default_rng(1).normal(size=(30, 80))
    variables, event = [Variable(f"x{i}", x) for i, x in enumerate(noise)], EVENT[:80]
    found = cross_validate(variables, event, stratified_folds(event), lambda *_: None)
    auc = found.performance(LOGISTIC).auc
    assert auc.low < 0.5 < auc.high


@pytest.fixture
def read(tmp_path):
    def read_lines(lines, label="y", positive=None):
        (tmp_path / "t.csv").write_text("\r\n".join(lines), "utf-8-sig")
        return read_plain_table(tmp_path / "t.csv", label, positive, FileSettings())

    return read_lines


def test_a_spreadsheets_habits_are_read_and_the_rows_are_shuffled_whole(read):
    rows = [f"{i},5;{'F' if i % 2 else 'm'};{'Yes' if i < 25 else 'no'}" for i in range(40)]
    table = read(["Clinic export;;", "Age;Sex;Has MS", *rows, "?;NA;no", "3;f;"], "has_ms")
    age, sex = table.variables
    assert (table.positive, table.unlabelled, sex.levels) == ("true", 1, ["f", "m"])
    assert np.array_equal(table.event, age.values < 25)
    assert age.distinct.tolist() == [i + 0.5 for i in range(40)]
    assert not table.event[:25].all()
    assert "Age: text among the numbers" in table.notices[-1]


@pytest.mark.parametrize(
    ("common", "rare", "asked", "positive"),
    [
        ("1", "0", None, "1"),
        ("2", "1", None, "1"),
        ("CIS", "MS", None, "ms"),
        ("2", "1", "2.0", "2"),
    ],
)
def test_which_value_is_the_event(read, common, rare, asked, positive):
    lines = ["x,y", *(f"{i},{rare if i < 10 else common}" for i in range(30))]
    assert read(lines, positive=asked).positive == positive


SOUND = ["id,y", *(f"{i},{i % 2}" for i in range(20))]


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (SOUND, {"label": "outcome"}, r"no column 'outcome' \(choose from id, y\)"),
        (SOUND, {"positive": "ms"}, r"never has 'ms' \(choose 0 or 1\)"),
        (SOUND[:1], {}, "every cell is empty"),
        (SOUND[:-1], {}, "'1' in 9 rows"),
        ([*SOUND, "20,7"], {}, "has 3: '7' in row 22"),
        ([*SOUND, "3,1"], {}, "'id' repeats a patient"),
        ([*SOUND, "20,1,extra"], {}, "row 22: the row has 3 cells"),
        (["y,Y", "0,0"], {}, "two columns are named 'y'"),
    ],
)
def test_a_table_that_cannot_be_evaluated_is_refused_with_the_cause(read, lines, options, message):
    with pytest.raises(RanvierError, match=message):
        read(lines, **options)
