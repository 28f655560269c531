"""What every command has: a workspace, messages and progress bars."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ranvier.services.workspace import Workspace

home_option = click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    callback=lambda context, _, home: home or context.obj,
    help="The workspace folder.  [default: $RANVIER_HOME, or ~/.ranvier]",
)


def open_workspace(home: Path | None) -> "Workspace":
    from ranvier.services.workspace import Workspace, default_home

    return Workspace(home.expanduser() if home else default_home())


def say(message: str) -> None:
    """Tell the user, on standard error, and keep a file's control characters from the terminal."""
    click.echo("".join(c if c.isprintable() or c == "\n" else "?" for c in message), err=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Bar:
    def __init__(self, update: Callable[..., None]) -> None:
        self._update = update

    def advance(self, amount: int) -> None:
        self._update(advance=amount)

    def move_to(self, done: int, total: int) -> None:
        self._update(completed=done, total=total, visible=done < total)


@contextmanager
def progress_bars(*, shown: bool = True) -> Iterator[Callable[[str, int | None], Bar]]:
    """Gives a function that adds a bar. Bars show only on a terminal, and vanish at the end."""
    from functools import partial

    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    hidden = not (shown and console.is_terminal)
    with Progress(console=console, transient=True, redirect_stdout=False, disable=hidden) as bars:
        yield lambda label, total: Bar(partial(bars.update, bars.add_task(label, total=total)))


def count_down(label: str, remaining: Iterable[int]) -> None:
    with progress_bars() as add_bar:
        bar, most = add_bar(label, None), 0
        for left in remaining:
            most = max(most, left)
            bar.move_to(most - left, most)


def finish_scans(workspace: "Workspace") -> None:
    """Do the pending imaging work in this process."""
    from ranvier.services.imaging_work import ImagingWork
    from ranvier.services.pipeline import Pipeline

    count_down("Working on scans", ImagingWork(workspace, Pipeline(workspace)).finish())
    report_failed_scans(workspace)


def report_failed_scans(workspace: "Workspace") -> None:
    from ranvier.store import imaging

    with workspace.database.read() as transaction:
        causes = Counter(imaging.failures(transaction).values())
    for cause, scans in causes.items():
        say(f"Note: imaging stays pending for {counted(scans, 'scan')}: {cause}")


def rescore(workspace: "Workspace") -> None:
    """Score the patients who are behind the live models. With Kafka, workers do their scans."""
    from ranvier.services.pipeline import Pipeline
    from ranvier.store import patients, registry

    with workspace.database.read() as transaction:
        behind = patients.count(transaction, registry.live(transaction).promotion)
    if behind:
        with progress_bars() as add_bar:
            bar = add_bar("Scoring the stored history", behind)
            for done in Pipeline(workspace).rescore():
                bar.advance(done)
        say(f"Scored the history of {counted(behind, 'patient')}.")
    if not workspace.settings.brokers:
        finish_scans(workspace)
