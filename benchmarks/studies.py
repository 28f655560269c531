"""Each study on a simulated cohort of its paper's size: `python -m benchmarks.studies [NAME...]`.

It times the protocol, and checks that shuffled outcomes leave nothing to find.
"""

import argparse
import statistics
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ranvier.clinical.timelines import Timelines
from ranvier.imaging.analysis import ScanFiles, analyse
from ranvier.models.networks.architectures import ARCHITECTURES
from ranvier.models.scans import Scans
from ranvier.reports.writing import write_report
from ranvier.schemas.dates import day_of
from ranvier.schemas.events import Event, Mri
from ranvier.simulation.cohort import CourseMix, Scenario, simulate
from ranvier.simulation.masks import with_masks
from ranvier.studies.catalogue import STUDIES
from ranvier.studies.protocol import Options, Progress, StudyCohort

SEED = 0
ALLOWED_SECONDS = 600
CHANCE = (0.45, 0.55)


class Population(NamedTuple):
    in_paper: int
    simulated: int
    """Enough to leave about the paper's number once the study's criteria are applied."""
    scenario: Scenario


TRIAL = Population(485, 970, Scenario(course_mix=CourseMix(spms=1), visit_interval_days=91))
POPULATIONS = {
    "law2019": TRIAL,
    "law2019-cnn": TRIAL,
    "zhao2017": Population(1693, 5200, Scenario()),
    "tayyab2023": Population(142, 200, Scenario(course_mix=CourseMix(cis=1))),
    "pinto2020": Population(187, 400, Scenario()),
}


def cohort_of(population: Population, network: str | None, folder: Path) -> StudyCohort:
    records = list(simulate(population.simulated, SEED, scenario=population.scenario))
    timelines = Timelines.from_events(event for record in records for event in record)
    scans = masks_of(records, population.scenario, network, folder) if network else None
    return StudyCohort([timelines], True, scans)


def masks_of(records: list[list[Event]], scenario: Scenario, network: str, folder: Path) -> Scans:
    """Only the masks that the study asks for are drawn."""
    scans = [[event for event in record if isinstance(event, Mri)] for record in records]
    owners = {scan.id: index for index, own in enumerate(scans) for scan in own}

    @cache
    def prepared(key: str) -> Path:
        index = owners[key]
        record = with_masks(
            records[index], index, SEED, folder, scenario=scenario, keep=lambda scan: scan.id == key
        )
        mask = folder / next(event.lesion_mask for event in record if event.id == key)
        standard = analyse(ScanFiles(mask, space="mni")).standard
        np.save(path := mask.with_suffix(".npy"), ARCHITECTURES[network].prepare(standard))
        return path

    days = {own[0].patient: [(day_of(scan.date), scan.id) for scan in own] for own in scans if own}
    return Scans(days, lambda key: np.load(prepared(key)), folder)


def time_protocol(name: str, cohort: StudyCohort, options: Options, folder: Path) -> bool:
    study, started = STUDIES[name].load(), time.process_time()
    findings = study(cohort, options, Progress(say=print))
    write_report(findings.report, folder)
    seconds = time.process_time() - started
    print(f"{options.description} {findings.patients:,} took part. {seconds:.0f} CPU seconds.")
    for model, auc in findings.aucs.items():
        print(f"  AUC {auc:.3f}  {model}", flush=True)
    return seconds < ALLOWED_SECONDS or STUDIES[name].network is not None


def check_shuffles(name: str, cohort: StudyCohort, shuffles: int, quick: bool) -> bool:
    study = STUDIES[name].load()
    runs = [
        study(cohort, Options(seed=seed, shuffle=True, quick=quick), Progress()).aucs
        for seed in range(shuffles)
    ]
    means = {model: statistics.mean(run[model] for run in runs) for model in runs[0]}
    print(f"Mean over {shuffles} shuffles of the {'quick' if quick else 'full'} protocol:")
    for model, auc in means.items():
        print(f"  AUC {auc:.3f}  {model}", flush=True)
    return all(CHANCE[0] <= auc <= CHANCE[1] for auc in means.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: the tabular studies")
    parser.add_argument("--shuffles", type=int, default=20, help="0 leaves them out")
    parser.add_argument("--full-shuffles", action="store_true", help="not the quick protocol")
    parser.add_argument("--quick", action="store_true", help="time the quick protocol")
    parser.add_argument("--patients", type=int, help="simulate this many, for a trial run")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(STUDIES):
        parser.error(f"no study is called {', '.join(unknown)} (there are {', '.join(STUDIES)})")

    missed = []
    for name in arguments.names or [name for name, entry in STUDIES.items() if not entry.network]:
        population = POPULATIONS[name]
        population = population._replace(simulated=arguments.patients or population.simulated)
        print(f"{name}: {population.simulated:,} simulated, {population.in_paper:,} in the paper")
        with tempfile.TemporaryDirectory() as folder:
            cohort = cohort_of(population, STUDIES[name].network, Path(folder))
            if not time_protocol(name, cohort, Options(quick=arguments.quick), Path(folder)):
                missed.append(f"{name} took over {ALLOWED_SECONDS} seconds")
            quick = not arguments.full_shuffles
            if arguments.shuffles and not check_shuffles(name, cohort, arguments.shuffles, quick):
                missed.append(f"{name} has a shuffled AUC outside {CHANCE}")
    print("\n".join(missed) or "No target was missed.")
    return 1 if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
