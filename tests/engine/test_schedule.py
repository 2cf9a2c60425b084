import pytest

from srtf.config.training import BudgetOptions, ScheduleOptions
from srtf.engine.schedule import Position, Schedule


def schedule(budget, **options):
    return Schedule(
        ScheduleOptions(learning_rate=1.0, **options), BudgetOptions(**budget), epoch_size=50
    )


@pytest.mark.parametrize(
    ("options", "step", "rate"),
    [
        ({"schedule": "constant"}, 999, 1),
        ({"schedule": "constant", "warmup_steps": 10}, 4, 0.5),
        ({"schedule": "constant", "warmup_steps": 5000}, 100, 1),
        ({"schedule": "linear"}, 250, 0.75),
        ({"schedule": "linear", "decay_start": 0.5}, 400, 1),
        ({"schedule": "linear", "decay_start": 0.5}, 900, 0.2),
        ({"schedule": "cosine"}, 250, 0.853553),
        ({"schedule": "exponential", "decay_unit": "steps", "decay_every": 100}, 150, 0.353553),
        (
            {
                "schedule": "exponential",
                "decay_unit": "steps",
                "decay_every": 100,
                "staircase": True,
            },
            199,
            0.5,
        ),
        ({"schedule": "exponential", "decay_unit": "epochs"}, 15, 0.125),
        (
            {
                "schedule": "exponential",
                "decay_unit": "budget",
                "decay_every": 0.5,
                "staircase": True,
            },
            500,
            0.5,
        ),
    ],
)
def test_rates_by_hand(options, step, rate):
    position = Position(step, examples=10 * step)
    assert schedule({"max_steps": 1000}, **options).learning_rate(position) == pytest.approx(
        rate, abs=1e-6
    )


def test_the_decay_fits_itself_to_the_nearest_limit():
    limited = schedule({"max_minutes": 10, "num_epoch": 4})
    assert limited.learning_rate(Position(7, examples=20, minutes=9)) == pytest.approx(0.1)
    assert limited.learning_rate(Position(7, examples=150, minutes=1)) == pytest.approx(0.25)


def test_with_max_steps_minutes_stop_the_run_but_leave_the_rate():
    limited, position = schedule({"max_steps": 100, "max_minutes": 1}), Position(20, minutes=1)
    assert (limited.learning_rate(position), limited.spent(position)) == (0.8, 1)
