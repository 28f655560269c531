"""A report as one HTML page that needs nothing else, with a CSV file for each table."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ranvier.reports import tables
from ranvier.reports.document import Report
from ranvier.store.files import write_whole


def write_report(report: Report, folder: Path) -> Path:
    """Gives the page's path. The page is written last, so its tables are there if it is."""
    files = {tables.csv_name(table): table for table in report.tables}
    if len(files) < len(report.tables):
        raise ValueError("two tables of one report would be saved under the same name")
    for name, table in files.items():
        write_whole(tables.as_csv(table).encode(), folder / name)
    return write_whole(as_html(report).encode(), folder / "report.html")


def as_html(report: Report) -> str:
    templates = Environment(
        loader=PackageLoader("ranvier.reports", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    # As an image, a figure can run no script and shares no id with another figure.
    templates.filters["base64"] = lambda svg: b64encode(svg.encode()).decode()
    return templates.get_template("report.html.jinja").render(report=report, tables=tables)
