import pytest

CHANGE = ("health-check", "front/web", "-y")


def test_only_the_changed_fields_are_sent(lbctl, cloud, pool):
    lbctl(*CHANGE, "--path", "/ready", "--interval", "10s").expect(0)
    [write] = cloud.writes
    sent = {
        name for name in write.query.fields if name.startswith(("Health", "Unhealthy", "Match"))
    }
    assert sent == {"HealthCheckPath", "HealthCheckIntervalSeconds"}
    assert (pool.checks[0].path, pool.checks[0].interval) == ("/ready", 10)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--interval", "4s"), "from 5 to 300"),
        (("--interval", "7500ms"), "whole number"),
        (("--check-timeout", "5s"), "below its interval"),
        (("--retries", "11"), "from 2 to 10"),
        (("--protocol", "tcp"), "Choose from: http, https."),
        (("--path", "/" + "a" * 1024), "1024 characters"),
    ],
)
def test_a_value_that_aws_would_reject_is_never_sent(lbctl, cloud, pool, options, said):
    assert said in lbctl(*CHANGE, *options).expect(2).text
    assert not cloud.writes


def test_a_network_group_takes_tcp_checks_as_long_as_their_interval(lbctl, pool):
    pool.details["protocol"] = "TCP"
    lbctl(*CHANGE, "--protocol", "tcp", "--check-timeout", "5s").expect(0)
    assert (pool.checks[0].protocol, pool.checks[0].timeout) == ("tcp", 5)
    lbctl(*CHANGE, "--protocol", "http", "--path", "/ready").expect(0)
    assert (pool.checks[0].protocol, pool.checks[0].path) == ("http", "/ready")


def test_a_bad_check_is_put_back_with_its_path_port_and_codes(lbctl, pool, servers):
    pool.details["protocol"] = "TCP"
    check = pool.checks[0]
    check.details["matcher"] = "200,204"
    for server in servers:
        server.closed_ports.add(9000)
    lbctl(*CHANGE, "--protocol", "tcp", "--port", "9000").expect(1)
    assert (check.protocol, check.path, check.port) == ("http", "/health", None)
    assert check.details["matcher"] == "200,204"
