"""Each step of healing, and each trap, on a simulated cluster with a clock that we turn."""

import pytest

from tests.unit.healing.simulation import Simulation
from webhook.healing.world import Create, Evict, Memory, SetCondition, SetTaint
from webhook.policy.config import Config


def with_a_hold(**options):
    cluster = Simulation(**options)
    cluster.machines["n0"].broken = {3}
    cluster.report("n0")
    cluster.run(60)
    assert cluster.held("n0") == {3}
    return cluster


def planned(cluster, kind):
    return [action for action in cluster.actions if isinstance(action, kind)]


@pytest.mark.parametrize("healers", [1, 2])
def test_only_the_broken_gpu_is_held_and_it_is_released_once_it_is_well(healers):
    cluster = with_a_hold(healers=healers)
    machine = cluster.machines["n0"]
    cluster.run(3600)
    assert (list(machine.busy), machine.is_tainted, machine.condition) == ([3], False, "hardware-error")
    assert (cluster.sweeps, len(cluster.trials)) == ({"n0": 1}, 1)
    machine.broken = set()
    cluster.run(300)
    assert (machine.busy, machine.condition) == ({}, None)
    assert cluster.reasons() == {"GpuHeld": 1, "GpuReleased": 1}


def test_the_condition_is_written_once_however_long_the_fault_lasts():
    cluster = Simulation()
    cluster.machines["n0"].refuses = True
    cluster.report("n0")
    cluster.run(1800)
    assert cluster.sweeps["n0"] > 5
    assert [action.code for action in planned(cluster, SetCondition)] == ["allocation-refused"]


def test_a_pod_that_repeats_a_false_report_costs_one_sweep():
    cluster = Simulation(evict=False)
    cluster.report("n0", stuck_on=0)
    cluster.run(7200)
    assert (cluster.sweeps, cluster.trials, cluster.reasons()) == ({"n0": 1}, {}, {"GpuReportNotConfirmed": 1})
    assert planned(cluster, Evict | SetTaint | SetCondition) == []


def test_a_flood_of_false_reports_costs_a_sweep_each_ten_minutes_even_across_restarts():
    cluster = Simulation()
    for _ in range(60):
        cluster.report("n0")
        cluster.run(60)
        cluster.memories = [Memory()]
    assert cluster.sweeps["n0"] == 6


def test_waiting_trials_go_once_one_has_passed():
    cluster = Simulation()
    cluster.machines["n0"].busy = dict.fromkeys(range(7), "tenant")
    cluster.report("n0")
    cluster.run(60)
    assert len(cluster.on("n0", "passed")) <= 2
    assert cluster.engaged() == set()


def test_a_stuck_pod_is_evicted_once_a_trial_waits_and_once_in_ten_minutes_for_its_owner():
    cluster = Simulation()
    cluster.machines["n0"].broken = {0, 1}
    for gpu in (0, 1):
        cluster.report("n0", stuck_on=gpu)
    cluster.heal()
    assert planned(cluster, Evict) == []
    cluster.run(590)
    assert (len(planned(cluster, Evict)), cluster.held("n0")) == (1, {0})
    cluster.run(120)
    assert cluster.held("n0") == {0, 1}


def test_a_refusing_plugin_gets_the_taint_after_two_sweeps_and_loses_it_on_a_clean_one():
    cluster = Simulation()
    machine = cluster.machines["n0"]
    machine.refuses = True
    cluster.report("n0")
    cluster.run(6)
    assert (cluster.sweeps["n0"], machine.is_tainted) == (1, False)
    cluster.run(20)
    assert (cluster.sweeps["n0"], machine.is_tainted) == (2, True)
    machine.refuses = False
    cluster.run(270)
    assert machine.is_tainted
    cluster.run(60)
    assert (cluster.sweeps["n0"], [action.is_on for action in planned(cluster, SetTaint)]) == (3, [True, False])


def test_the_taint_goes_when_the_node_offers_no_gpu_so_that_the_plugin_can_come_back():
    cluster = Simulation()
    machine = cluster.machines["n0"]
    machine.refuses = True
    cluster.report("n0")
    cluster.run(30)
    machine.withdrawn = set(range(8))
    cluster.run(4)
    assert not machine.is_tainted
    machine.withdrawn = set()
    cluster.run(30)
    assert machine.is_tainted


def test_shared_gpus_get_one_trial_and_the_taint():
    cluster = Simulation(gpus=(40, 40))
    cluster.machines["n0"].broken = set(range(40))
    cluster.report("n0")
    cluster.run(30)
    assert (len(cluster.trials), cluster.machines["n0"].is_tainted) == (1, True)


def test_the_taint_goes_when_no_gpu_is_offered_even_while_a_trial_holds_a_share():
    cluster = Simulation(gpus=(40, 40))
    machine = cluster.machines["n0"]
    machine.broken = set(range(40))
    cluster.report("n0")
    cluster.run(30)
    assert machine.is_tainted
    machine.withdrawn = set(range(40))
    cluster.run(4)
    assert (len(cluster.held("n0")), machine.is_tainted) == (1, False)


def test_a_pinned_controller_that_meets_a_hold_gets_the_node_for_an_hour():
    cluster = with_a_hold()
    for controller in ("a", "a", "b", "c"):
        cluster.crowd_out("n0", controller)
    cluster.run(4)
    assert cluster.held("n0") == {3}
    cluster.crowd_out("n0", "a")
    for _ in range(7):
        cluster.report("n0")
        cluster.run(500)
        assert cluster.engaged() == set()
    cluster.report("n0")
    cluster.run(200)
    assert cluster.held("n0") == {3}


def test_when_the_plugin_withdraws_the_held_gpu_too_only_one_is_lost():
    cluster = with_a_hold()
    cluster.machines["n0"].withdrawn = {3}
    cluster.run(60)
    assert len(cluster.machines["n0"].free) == 7


@pytest.mark.parametrize("plugin_away_seconds", [0, 30])
def test_a_hold_that_the_kubelet_kills_is_made_again(plugin_away_seconds):
    cluster = with_a_hold(gpus=[8])
    cluster.run(1000)
    cluster.kill_trials("n0")
    cluster.machines["n0"].withdrawn = set(range(8))
    cluster.run(plugin_away_seconds)
    cluster.machines["n0"].withdrawn = set()
    cluster.run(30)
    assert (cluster.held("n0"), cluster.machines["n0"].is_tainted) == ({3}, False)


def test_a_new_sweep_tests_every_gpu_although_older_trials_still_run():
    cluster = Simulation()
    cluster.machines["n0"].broken = {7}
    cluster.report("n0")
    cluster.run(16)
    earlier = {trial.uid for trial in cluster.on("n0")}
    cluster.kill_trials("n0", ["held"])
    cluster.run(12)
    assert (cluster.held("n0"), len(cluster.trials)) == ({7}, 8)
    assert earlier.isdisjoint(trial.uid for trial in cluster.on("n0"))


def test_a_healer_that_is_killed_mid_sweep_is_followed_by_one_that_finishes_it():
    cluster = Simulation()
    cluster.machines["n0"].broken = {7}
    cluster.report("n0")
    cluster.heal(most_actions=3)
    cluster.memories = [Memory()]
    cluster.run(60)
    assert (cluster.held("n0"), len(planned(cluster, Create))) == ({7}, 8)


def test_a_fleet_wide_fault_takes_the_oldest_nodes_and_healing_resumes_by_itself():
    cluster = Simulation(gpus=[2] * 10)
    for name in reversed(cluster.machines):
        cluster.machines[name].broken = {0}
        cluster.report(name)
        cluster.now += 1
    cluster.run(60)
    assert (cluster.engaged(), len(cluster.passed_over)) == ({"n9", "n8"}, 8)
    cluster.machines["n9"].broken = set()
    cluster.run(330)
    assert cluster.engaged() == {"n8", "n7"}


def test_with_one_gpu_in_the_cluster_nothing_is_done():
    cluster = Simulation(gpus=[1])
    cluster.machines["n0"].broken = {0}
    cluster.report("n0")
    cluster.run(60)
    assert cluster.actions == []


@pytest.mark.parametrize("config", [{}, {"auditOnly": True, "healing": {"hold": True}}])
def test_turning_it_off_takes_everything_back(config):
    cluster = with_a_hold(maxNodesPercent=100)
    cluster.machines["n1"].refuses = True
    cluster.report("n1")
    cluster.run(30)
    assert cluster.engaged() == {"n0", "n1"}
    cluster.config = Config.model_validate(config)
    cluster.run(2)
    assert (cluster.trials, cluster.engaged()) == ({}, set())


def test_the_trials_of_a_node_that_has_gone_are_deleted():
    cluster = with_a_hold(gpus=(8, 8, 8))
    del cluster.machines["n0"]
    cluster.run(2)
    assert cluster.trials == {}


def test_a_trial_that_gives_no_result_is_deleted_and_not_made_again():
    cluster = Simulation()
    cluster.report("n0")
    cluster.run(4)
    cluster.trials = {name: trial._replace(state="useless") for name, trial in cluster.trials.items()}
    cluster.heal()
    cluster.run(1200)
    assert (cluster.trials, cluster.machines["n0"].busy, len(planned(cluster, Create))) == ({}, {}, 8)


@pytest.mark.parametrize("state", ["running", "useless"])
def test_a_hold_is_kept_while_a_kubelet_restart_hides_its_verdict(state):
    cluster = with_a_hold()
    cluster.run(3600)  # longer than a trial may run without a verdict
    (hold,) = cluster.on("n0")
    cluster.trials[hold.name] = hold._replace(state=state, code="", gpu="")
    cluster.heal()
    cluster.heal()
    machine = cluster.machines["n0"]
    assert (machine.busy, machine.condition) == ({3: hold.uid}, "hardware-error")
    assert cluster.reasons() == {"GpuHeld": 1}


@pytest.mark.parametrize("fails_again", [True, False])
def test_a_sweep_waits_for_the_verdict_of_a_pods_retry_but_no_longer(fails_again):
    cluster = Simulation()
    cluster.machines["n0"].broken = {0}
    cluster.report("n0", stuck_on=0)
    ((uid, stuck),) = cluster.pods.items()
    cluster.pods[uid] = stuck._replace(is_stuck=False, is_retrying=True)
    cluster.run(cluster.config.probe.timeout_seconds)
    assert not cluster.trials
    if fails_again:
        cluster.pods[uid] = stuck
    cluster.run(60)
    assert cluster.trials
    assert (len(planned(cluster, Evict)), cluster.held("n0")) == ((1, {0}) if fails_again else (0, set()))
