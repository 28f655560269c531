"""A workspace: a folder of settings, models and images, and the store that they belong to."""

import os
import textwrap
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Self, get_args

import msgspec

from ranvier.models.files import load_model
from ranvier.models.model import Model
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.settings import Settings
from ranvier.store import events, registry
from ranvier.store.database import Database, Transaction
from ranvier.store.images import ImageStore

SETTINGS_FILE = "ranvier.toml"


class Workspace:
    """Opening a workspace creates it, and brings its store up to this release's format."""

    def __init__(self, home: Path, settings: Settings | None = None) -> None:
        self.home = home
        self.settings = settings or read_settings(home, os.environ)
        self.models_folder = home / "models"
        self.cnn_folder = cnn_folder_in(self.models_folder)
        self.images = ImageStore(home / "images")
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.database = Database(self.settings.database_url, home)
        self.model = cache(self._load_model)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def live_models(self, live: registry.Live) -> dict[str, Model]:
        return {outcome: self.model(version) for outcome, version in live.versions.items()}

    def live_cnns(self, transaction: Transaction) -> set[str]:
        return cnns_of(self.live_models(registry.live(transaction)))

    def mark_as_demo(self) -> None:
        """Let models trained on simulated patients score here."""
        self.database.write(self._mark_as_demo, access="exclusive")

    def _mark_as_demo(self, transaction: Transaction) -> None:
        if not registry.is_demo(transaction) and events.count_observed(transaction):
            raise RanvierError(
                f"{self.home} holds events that are not simulated, so it cannot become a demo "
                "workspace; choose another folder with --home"
            )
        registry.mark_as_demo(transaction)

    def _load_model(self, version: str) -> Model:
        return load_model(self.models_folder, version)


def cnns_of(models: Mapping[str, Model]) -> set[str]:
    return {model.cnn_version for model in models.values() if model.cnn_version}


def cnn_folder_in(models_folder: Path) -> Path:
    return models_folder / "cnn"


def default_home() -> Path:
    return Path(os.environ.get("RANVIER_HOME") or "~/.ranvier").expanduser()


def read_settings(home: Path, environment: Mapping[str, str]) -> Settings:
    """The workspace's settings file, with any `RANVIER_*` variable on top."""
    path = home / SETTINGS_FILE
    try:
        values = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        msgspec.convert(values, Settings, strict=False)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, msgspec.ValidationError) as error:
        names = ", ".join(Settings.__struct_fields__)
        raise RanvierError(f"{path}: {error} (the settings are {names})") from None
    for name in Settings.__struct_fields__:
        if (variable := f"RANVIER_{name.upper()}") in environment:
            values[name] = environment[variable]
            try:
                msgspec.convert(values, Settings, strict=False)
            except msgspec.ValidationError as error:
                raise RanvierError(f"{variable}: {error}") from None
    return msgspec.convert(values, Settings, strict=False)


def write_settings_template(home: Path) -> bool:
    """Write every setting as a comment, with its default. False if the file is already there."""
    paragraphs = [
        "# The settings, at their defaults. A variable such as RANVIER_PORT overrides its key."
    ]
    for field in msgspec.structs.fields(Settings):
        about = textwrap.fill(get_args(field.type)[1].description, 98).replace("\n", "\n# ")
        default = msgspec.json.encode(field.default).decode()
        paragraphs.append(f"# {about}\n# {field.name} = {default}")
    path = home / SETTINGS_FILE
    try:
        path.touch(mode=0o600, exist_ok=False)  # it may come to hold a database password
    except FileExistsError:
        return False
    path.write_text("\n\n".join(paragraphs) + "\n")
    return True
