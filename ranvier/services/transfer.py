"""Taking a model to another workspace, and finding out how well it fits there."""

from pathlib import Path
from typing import NamedTuple

from ranvier.models.cohort import Cohort, gather
from ranvier.models.files import save_model
from ranvier.models.model import Model
from ranvier.models.networks.saved import load_cnn, save_cnn
from ranvier.models.recalibration import recipe_to_judge
from ranvier.schemas.errors import RanvierError
from ranvier.services.histories import whole_cohort
from ranvier.services.vetting import check_cnn_is_live
from ranvier.services.workspace import Workspace, cnn_folder_in
from ranvier.store import events


class LocalCohort(NamedTuple):
    cohort: Cohort
    is_simulated: bool


def export_model(workspace: Workspace, model: Model, folder: Path) -> Path:
    """Write the model's file and its CNN's, laid out as `import_model` reads them."""
    if model.cnn_version is not None:
        save_cnn(load_cnn(workspace.cnn_folder, model.cnn_version), cnn_folder_in(folder))
    return save_model(model, folder)


def cohort_to_judge(workspace: Workspace, model: Model) -> LocalCohort:
    with workspace.database.read() as transaction:
        check_cnn_is_live(workspace, transaction, model)
        stock = events.take_stock(transaction)
        if stock is None:
            raise RanvierError(f"{workspace.home} has no events yet (see `ranvier ingest`)")
        if stock.digest == model.provenance.digest:
            raise RanvierError(
                f"model {model.version} was trained on these very events, so they would flatter "
                "it (`ranvier models show` gives its cross-validated scores)"
            )
        chunks = whole_cohort(transaction, workspace.live_cnns(transaction))
        cohort = gather(recipe_to_judge(model), (histories.timelines for histories, _ in chunks))
    return LocalCohort(cohort, stock.simulated)
