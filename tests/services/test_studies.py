"""What a study is given from the store."""

from benchmarks.studies import POPULATIONS
from ranvier.services.imaging_work import ImagingWork
from ranvier.services.pipeline import Pipeline
from ranvier.services.studies import run_study
from ranvier.services.workspace import Workspace
from ranvier.studies.catalogue import STUDIES, Entry
from ranvier.studies.protocol import Options, Progress
from tests.services.test_scans import mask, scan, send_with_files  # noqa: F401
from tests.studies.trials import BASELINE
from tests.workspaces import merge, visit


def what_was_given(cohort, options, progress):
    return [patient for chunk in cohort.chunks for patient in chunk.patients], cohort


def test_a_study_gets_merged_patients_once_with_their_masks_as_distance_maps(tmp_path, mask):  # noqa: F811
    day = str(BASELINE)
    entry = Entry("", "tests.services.test_studies:what_was_given", network="lmdln")
    with Workspace(tmp_path / "home") as workspace:
        events = scan(day, mask("a"), "old"), merge("old", "p"), visit("p", day), visit("q", day)
        send_with_files(workspace, *events)
        list(ImagingWork(workspace, Pipeline(workspace)).finish())
        patients, cohort = run_study(workspace, entry, Options(), Progress())

        assert (patients, cohort.simulated) == (["p", "q"], False)
        [(patient, [(scan_day, key)])] = cohort.scans.days_by_patient.items()
        assert (patient, scan_day) == ("p", BASELINE.toordinal())
        assert cohort.scans.volume(key).shape == (96, 112, 96)


def test_every_study_loads_and_has_a_cohort_to_be_benchmarked_on():
    assert all(callable(entry.load()) for entry in STUDIES.values())
    assert set(STUDIES) <= set(POPULATIONS)
