"""A run that was killed during a write does not take a later run's write for its own."""

import json

import pytest

from tests.recovery.helpers import REPLACE, journals, on, on_every_cloud, records
from tests.support.shop import active


@pytest.fixture
def killed_in_vain(lbctl, cloud, crasher):
    """Kill a command during one of its writes, which then fails. Returns the run's id."""

    def run(*arguments, write=1):
        doomed = len(cloud.writes) + write

        def fail(call, answer):
            is_doomed = call.is_write and len(cloud.writes) == doomed
            return cloud.trouble("server-error") if is_doomed else answer()

        cloud.interceptors.append(fail)
        assert crasher.run(*arguments, write=write)
        cloud.interceptors.remove(fail)
        return journals(lbctl)[-1].stem

    return run


@on_every_cloud
def test_a_rollback_leaves_a_member_that_another_run_attached(lbctl, shop, cloud, killed_in_vain):
    killed_in_vain(*REPLACE)
    lbctl("attach", shop.label, "web-4", "--yes").expect(0)
    cloud.set_broken(shop.web[4])
    lbctl.wait(120)
    writes = len(cloud.writes)
    assert "Rolled back" not in lbctl("resume", "--yes", "--timeout", "30").expect(1).text
    assert shop.members() == active(1, 2, 3, 4) and len(cloud.writes) == writes


@on_every_cloud
def test_undo_leaves_a_member_that_another_run_attached(lbctl, shop, killed_in_vain):
    run = killed_in_vain(*REPLACE)
    lbctl("attach", shop.label, "web-4", "--yes").expect(0)
    assert f"web-4 in {shop.label} is left as it is" in lbctl("undo", run, "--yes").expect(0).text
    assert shop.members() == active(1, 2, 3, 4)


@on_every_cloud
def test_undo_does_not_bring_back_a_member_that_another_run_detached(lbctl, shop, killed_in_vain):
    run = killed_in_vain("detach", shop.label, "web-1", "--yes")
    lbctl("detach", shop.label, "web-1", "web-2", "--min-healthy", "1", "--yes").expect(0)
    lbctl("undo", run, "--yes").expect(0)
    assert shop.members() == active(3)


@on_every_cloud
def test_undo_leaves_a_check_that_another_run_changed(lbctl, shop, killed_in_vain):
    run = killed_in_vain("health-check", shop.label, "--path", "/missing", "--yes")
    lbctl("health-check", shop.label, "--path", "/ready", "--yes").expect(0)
    assert "The health check in" in lbctl("undo", run, "--yes").expect(0).text
    assert shop.pool.checks[0].path == "/ready"


@on("linode", "ibm-weighted")
def test_a_write_that_took_effect_is_undone_though_another_followed(lbctl, shop, crasher):
    assert crasher.run("attach", shop.label, "web-4", "--yes", write=1)
    lbctl("attach", shop.label, "web-4", "--weight", "7", "--yes").expect(0)
    lbctl("undo", journals(lbctl)[0].stem, "--yes").expect(0)
    assert shop.members() == active(1, 2, 3)


@on("linode")
def test_a_resumed_run_undoes_only_what_it_did_after_the_other(lbctl, shop, killed_in_vain):
    run = killed_in_vain("detach", shop.label, "web-1", "--yes")
    lbctl("drain", shop.label, "web-1", "--yes").expect(0)
    drained = shop.members()
    lbctl("resume", run, "--yes").expect(0)
    lbctl("undo", run, "--yes").expect(0)
    assert shop.members() == drained != active(1, 2, 3)


@on("linode")
def test_undoing_a_finished_roll_does_not_end_a_later_drain(lbctl, shop, job):
    lbctl("roll", shop.label, "--yes", *job.argv).expect(0)
    lbctl("drain", shop.label, "web-1", "--yes").expect(0)
    drained = shop.members()
    lbctl("undo", journals(lbctl)[0].stem, "--yes").expect(0)
    assert shop.members() == drained != active(1, 2, 3)


def test_a_journal_that_does_not_time_its_writes_counts_as_the_earlier(lbctl, shop, killed_in_vain):
    run = killed_in_vain(*REPLACE)
    [path] = journals(lbctl)
    *earlier, touch = records(path)
    del touch["at"]
    path.write_text("".join(json.dumps(record) + "\n" for record in (*earlier, touch)))
    lbctl("attach", shop.label, "web-4", "--yes").expect(0)
    lbctl("undo", run, "--yes").expect(0)
    assert shop.members() == active(1, 2, 3, 4)
