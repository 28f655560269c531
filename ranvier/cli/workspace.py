"""`ranvier init` and `ranvier token`."""

from pathlib import Path

import click

from ranvier.cli.shared import home_option, open_workspace, say
from ranvier.schemas.roles import ROLES


@click.command()
@home_option
@click.option("--demo", is_flag=True, help="Let models trained on simulated patients score here.")
def init(home: Path | None, demo: bool) -> None:
    """Write a commented ranvier.toml.

    This is optional: other commands create the workspace as needed. An existing file is kept.
    """
    from ranvier.services.workspace import SETTINGS_FILE, write_settings_template

    with open_workspace(home) as workspace:
        if demo:
            workspace.mark_as_demo()
        is_new = write_settings_template(workspace.home)
    say(f"{'Wrote' if is_new else 'Kept'} {workspace.home / SETTINGS_FILE}.")
    if demo:
        say("This is a demo workspace: keep real patients out of it.")


@click.group()
def token() -> None:
    """Create, list and revoke tokens for the API."""


@token.command()
@home_option
@click.option("--role", type=click.Choice(list(ROLES)), required=True, help="What it may do.")
@click.option("--name", default="", metavar="WHO", help="Who holds it, for `token list`.")
def create(home: Path | None, role: str, name: str) -> None:
    """Print a new token, alone, on standard output. It is never shown again.

    \b
    ingest  send events
    read    read patients' predictions and events
    score   score without storing
    admin   all of these
    """
    from ranvier.store import tokens

    with open_workspace(home) as workspace:
        click.echo(workspace.database.write(lambda tx: tokens.create(tx, role, name)))


@token.command("list")
@home_option
def list_(home: Path | None) -> None:
    """List each token's handle, role, day of creation and holder."""
    from ranvier.schemas.dates import timestamp_of
    from ranvier.store import tokens

    with open_workspace(home) as workspace, workspace.database.read() as transaction:
        for grant in tokens.grants(transaction):
            created = timestamp_of(grant.at_us)[:10]
            click.echo(f"{grant.handle}  {grant.role:6}  {created}  {grant.name}")


@token.command()
@home_option
@click.argument("handle")
def revoke(home: Path | None, handle: str) -> None:
    """Revoke the token with this HANDLE, from `token list`, at once."""
    from ranvier.store import tokens

    with open_workspace(home) as workspace:
        if not workspace.database.write(lambda tx: tokens.revoke(tx, handle)):
            raise click.ClickException("no token has that handle (`ranvier token list` shows them)")
    say("Revoked.")
