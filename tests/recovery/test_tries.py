"""A command that was left unfinished and then given again is undone as one change."""

import pytest

from tests.recovery.helpers import REPLACE, latest, on_both_ways_out, statuses
from tests.support.shop import active

pytestmark = on_both_ways_out


def test_undoing_a_repeated_command_undoes_its_interrupted_first_try_too(lbctl, shop, crasher):
    assert crasher.run(*REPLACE, write=1)
    lbctl(*REPLACE).expect(0)
    lbctl("undo", "--yes").expect(0)
    assert shop.members() == active(1, 2, 3)


@pytest.mark.parametrize("write", [1, 2])
def test_naming_the_first_try_undoes_the_one_that_finished_it_too(
    lbctl, shop, killed_in_vain, write
):
    run = killed_in_vain(*REPLACE, write=write)
    lbctl(*REPLACE).expect(0)
    lbctl("undo", run, "--yes").expect(0)
    assert shop.members() == active(1, 2, 3)
    assert "undone already" in lbctl("undo", run, "--yes").expect(0).text


@pytest.mark.parametrize("named", [0, 1])
def test_two_killed_tries_are_undone_and_closed_together(lbctl, shop, crasher, named):
    runs = [crasher.run(*REPLACE, write=1) and latest(lbctl) for _ in range(2)]
    lbctl("undo", runs[named], "--yes").expect(0)
    assert shop.members() == active(1, 2, 3)
    assert statuses(lbctl) == ["done", "undone", "superseded"]


@pytest.mark.parametrize("victim", ["web-1", "web-2"])
def test_undoing_a_second_failed_roll_brings_every_member_back(lbctl, shop, job, victim):
    job.work = lambda name: 7
    lbctl("roll", shop.label, "--yes", *job.argv).expect(1)
    job.work = lambda name: 7 * (name == victim)
    assert "lbctl undo" in lbctl("roll", shop.label, "--yes", *job.argv).expect(1).text
    assert statuses(lbctl) == ["stopped", "stopped"]

    lbctl("undo", "--yes").expect(0)

    assert shop.members() == active(1, 2, 3)
    assert "unfinished-run" not in lbctl("list", "--json").findings


def test_a_command_given_again_after_it_finished_is_another_change(lbctl, shop, crasher):
    attach = ("attach", shop.label, "web-4", "--yes")
    assert crasher.run(*attach, write=1)
    for _ in range(2):
        lbctl(*attach).expect(0)
    lbctl("undo", "--yes").expect(0)
    assert shop.members() == active(1, 2, 3, 4)
