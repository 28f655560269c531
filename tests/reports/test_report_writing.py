import csv
import re
import stat
from xml.etree import ElementTree

import numpy as np
import pytest

from ranvier.models.evaluation import Estimate
from ranvier.reports import plots
from ranvier.reports.document import Column, Figure, Note, Paragraph, Report, Section, Table
from ranvier.reports.writing import as_html, write_report

MARKUP = "<script>alert(1)</script> $x^$ 東京\x07"
SCORES = Table(
    "../Scores",
    "Scores",
    ["Site", "Patients", Column("Risk", ".0%"), "AUC"],
    [
        ["=north", np.int64(1200), np.float64(0.256), Estimate(0.7, 0.6512, 0.75)],
        ["south", 9, np.nan, None],
    ],
)


def report_of(*blocks, simulated=False):
    return Report("A report", [Section("Results", blocks)], simulated)


def test_the_page_rounds_and_the_csv_keeps_every_digit(tmp_path):
    page = write_report(report_of(SCORES), tmp_path).read_text()
    assert all(text in page for text in ("1,200", "26%", "0.700", "(0.651, 0.750)"))
    assert list(csv.reader((tmp_path / "scores.csv").read_text().splitlines())) == [
        ["Site", "Patients", "Risk", "AUC", "AUC low", "AUC high"],
        ["'=north", "1200", "0.256", "0.7", "0.6512", "0.75"],
        ["south", "9", "", "", "", ""],
    ]


def test_only_the_owner_can_read_a_report(tmp_path):
    folder = write_report(report_of(SCORES), tmp_path / "report").parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()} == {0o600}


def test_one_table_never_overwrites_another(tmp_path):
    with pytest.raises(ValueError, match="same name"):
        write_report(report_of(SCORES, SCORES), tmp_path)


def test_the_page_holds_no_script_and_asks_for_nothing_outside_it():
    figure = Figure(MARKUP, plots.roc({"model": ([0, 0.2, 1], [0, 0.7, 1])}))
    table = Table("t", MARKUP, [MARKUP], [[MARKUP]])
    page = as_html(report_of(Paragraph(MARKUP), Note(MARKUP), table, figure))
    assert "<script" not in page
    assert set(re.findall(r'(?:src|href)="(#|\w+:?)', page)) == {"#", "data:"}


def test_only_a_simulated_cohort_gets_the_banner():
    assert "Simulated cohort" in as_html(report_of(simulated=True))
    assert "Simulated cohort" not in as_html(report_of())


@pytest.mark.parametrize(
    "draw",
    [
        lambda: plots.lines([plots.Line(MARKUP, [0, 1], [0, 1], ([0, 0], [1, 1]))], "x", "y"),
        lambda: plots.bars([MARKUP, "b"], {"one": [1, 2], "two": [2, 1]}, "share"),
        lambda: plots.heat_map([[1, np.nan], [-0.5, 0]], [MARKUP, "b"], ["c", "d"], "share"),
    ],
)
def test_a_label_in_a_figure_stays_text(draw):
    assert MARKUP.replace("\x07", "?") in ElementTree.fromstring(draw()).itertext()
