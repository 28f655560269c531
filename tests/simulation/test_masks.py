import nibabel
import numpy as np
import pytest
from msgspec.structs import replace
from scipy import ndimage

from ranvier.imaging.analysis import ScanFiles, analyse, count_new_lesions
from ranvier.imaging.template import template
from ranvier.schemas.dates import day_of
from ranvier.schemas.events import Mri
from ranvier.simulation.cohort import latent_disease, simulate
from ranvier.simulation.masks import with_masks

SEED = 3


def scans_of(record):
    return [event for event in record if isinstance(event, Mri)]


def grid(folder, scan):
    return np.asarray(nibabel.load(folder / scan.lesion_mask).dataobj) > 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("masks")


@pytest.fixture(scope="module")
def patients(folder):
    """Each patient's disease, with the first and the last of their scans."""
    found = []
    for index, record in enumerate(simulate(80, SEED)):
        ends = [scans_of(record)[at] for at in (0, -1)]
        scans = scans_of(with_masks(record, index, SEED, folder, keep=ends.__contains__))
        found.append((latent_disease(index, SEED), scans[0], scans[-1]))
    return found


@pytest.fixture(scope="module")
def long_record():
    return next((i, r) for i, r in enumerate(simulate(20, SEED)) if len(scans_of(r)) > 4)


def test_a_mask_has_the_latent_volume_and_count(patients, folder):
    counted = true = 0
    for disease, _, scan in patients[:30]:
        lesions, day = grid(folder, scan), day_of(scan.date)
        assert lesions.sum() * 2**3 == pytest.approx(disease.lesion_volume_on(day), rel=0.1)
        counted += ndimage.label(lesions, np.ones((3, 3, 3)))[1]
        true += disease.lesions_between(0, day)
    assert counted == pytest.approx(true, rel=0.05)


def test_old_lesions_stay_and_all_lie_in_the_templates_brain(patients, folder):
    brain = template()[::2, ::2, ::2] > 0
    for _, first, last in patients:
        earlier, later = grid(folder, first), grid(folder, last)
        assert later[earlier].all()
        assert brain[later].all()


def test_new_lesions_found_in_the_masks_follow_the_latent_ones(patients, folder):
    found, true = [], []
    for disease, *scans in patients[:40]:
        analyses = [analyse(ScanFiles(folder / scan.lesion_mask, space="mni")) for scan in scans]
        found.append(count_new_lesions(*analyses))
        true.append(disease.lesions_between(*(day_of(scan.date) for scan in scans)))
    assert (np.array(found) <= true).all()
    assert sum(found) > 0.7 * sum(true)


def test_badly_placed_lesions_lie_nearer_the_motor_tracts(patients, folder):
    """In MNI space the tracts and the brainstem lie 10 to 40 mm behind the anterior commissure."""
    shares = []
    for _, _, scan in patients:
        y_mm = 2 * grid(folder, scan).nonzero()[1] - 126
        shares.append(np.mean((y_mm > -40) & (y_mm < -10)))
    place = [disease.traits.lesion_place for disease, *_ in patients]
    assert np.corrcoef(place, shares)[0, 1] > 0.5


def test_a_mask_has_the_same_bytes_whichever_others_are_kept(long_record, tmp_path):
    index, record = long_record
    with_masks(record, index, SEED, tmp_path / "all")
    with_masks(record, index, SEED, tmp_path / "one", keep=scans_of(record)[2].__eq__)
    (path,) = (tmp_path / "one").iterdir()
    assert path.read_bytes() == (tmp_path / "all" / path.name).read_bytes()
    assert path.read_bytes()[4:8] == bytes(4)  # gzip's time of writing


def test_a_scan_gives_up_only_what_its_mask_can_tell(long_record, tmp_path):
    index, record = long_record
    record = [replace(e, new_lesions=7) if isinstance(e, Mri) else e for e in record]
    kept = scans_of(record)[1:3]
    masked = with_masks(record, index, SEED, tmp_path, keep=kept.__contains__)
    after_a_report, after_a_mask = (e for e in masked if e not in record)
    assert (after_a_report.new_lesions, after_a_mask.new_lesions) == (7, None)
    assert (after_a_mask.lesion_volume_mm3, after_a_mask.lesion_count) == (None, None)
    assert (after_a_mask.space, after_a_mask.scanner) == ("mni", kept[1].scanner)
