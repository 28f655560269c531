"""The thesis networks on a grid small enough to train in a test."""

from dataclasses import replace
from functools import partial

from ranvier.models.networks.architectures import CODLN, LMDLN, Schedule
from ranvier.models.networks.thesis import CoDln, LmDln

SHAPE = (8, 16, 8)
SCHEDULE = Schedule(learning_rate=1e-3, batch_size=8, epochs=4, patience=4)

SmallLmDln, SmallCoDln = partial(LmDln, SHAPE), partial(CoDln, SHAPE)
SMALL_LMDLN = replace(LMDLN, input_shape=SHAPE, network=f"{__name__}:SmallLmDln", schedule=SCHEDULE)
SMALL_CODLN = replace(CODLN, input_shape=SHAPE, network=f"{__name__}:SmallCoDln", schedule=SCHEDULE)
