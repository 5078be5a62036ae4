"""Both sides of the wire against the recordings, Linode's OpenAPI spec and Linode's own SDK."""

import json
import re
from collections import defaultdict

import httpx
import pytest
from jsonschema import Draft4Validator
from linode_api4 import ApiError, LinodeClient
from msgspec.structs import replace

from lbctl.core.model import State
from lbctl.core.provider import Remove, SetCheck, Update
from lbctl.sandbox.linode import LinodeEmulator
from tests.providers.linode.helpers import addition, order
from tests.support.outside import recorded, shape_faults, shared

# Where the spec is older than the recordings, or contradicted by them.
NEWER_THAN_SPEC = {"udp_check_port", "udp_session_timeout", "vpc_config_id", "type", "lke_cluster"}
NEWER_THAN_SPEC |= {"locks", "interface_generation", "parent_entity"}
SPEC_IS_WRONG = {"'Unknown' is not one of ['unknown', 'UP', 'DOWN']"}


def template(path):
    path = re.sub(r"^/(v4|v4beta|\{apiVersion\})/", "/", path)
    return re.sub(r"/(\d+|\{\w+\}|g6-[\w-]+)", "/*", path)


@pytest.fixture
def exchanges(cloud, connect):
    """Every call that the adapter makes, each with the emulator's reply."""
    log = []

    def keep(call, answer):
        response = answer()
        request = json.loads(call.body) if call.body else None
        key = (call.request.method, template(call.request.url.path))
        log.append((key, request, response.status_code, json.loads(response.body)))
        return response

    cloud.interceptors.append(keep)
    details = {"subnet": 7, "firewalls": [cloud.add_firewall("edge")], "user_data": "x"}
    server = cloud.add_server("web-1", ["web"], **details, disks=[9000, 512, 100], volumes=[4])
    cloud.add_pool(cloud.add_balancer("front"), [server], 443, protocol="https")
    cloud.add_pool(cloud.add_balancer("inner", subnet=7), [server])
    adapter = connect()
    front, _ = map(adapter.read, adapter.balancers())
    connect().read(front.ref)
    [pool], [instance] = front.pools, adapter.instances()
    [member], [check] = pool.members, pool.checks
    changed = replace(check, path="/ready", interval=9.0, timeout=4.0, retries=5)
    for edit in (
        addition(pool, instance.endpoints[0], port=81, weight=7, name="é"),
        Update(pool=pool, member=member, state=State.DRAINING, weight=3),
        SetCheck(pool=pool, before=check, check=changed),
        Remove(pool=pool, member=member),
        Remove(pool=pool, member=member),
    ):
        adapter.write(front, [edit])
    adapter.read(front.ref)
    adapter.finish("clone", order(server.id), b"#cloud-config")
    adapter.delete(server.id)
    return log


def test_the_emulators_replies_have_the_recorded_shapes(exchanges):
    # A kind of object is the same whichever call returns it, and fields were added over time.
    def kind(path, status):
        noun = re.sub(r"(/\*)?(/clone|/rebuild)?$", "", path, count=1)
        return noun if status == 200 else "error"

    examples = defaultdict(list)
    for row in recorded("linode"):
        reply = row["response"]
        examples[kind(template(httpx.URL(row["url"]).path), row["status"])] += [
            reply,
            *reply.get("data", ()),
        ]
    for (method, path), _, status, reply in exchanges:
        alike = examples[kind(path, status)]
        assert alike, path
        for value in (reply | {"data": []} if "data" in reply else reply, *reply.get("data", ())):
            assert shape_faults(value, alike) == [], (method, path)


def spec_faults(value, holder):
    schema = holder["content"]["application/json"]["schema"]
    for fault in Draft4Validator(schema).iter_errors(value):
        if fault.validator == "additionalProperties":
            known = set(fault.schema.get("properties", ())) | NEWER_THAN_SPEC
            yield from (f"{fault.json_path} has {key}" for key in set(fault.instance) - known)
        elif fault.instance is None and fault.schema.get("nullable"):
            continue
        elif fault.message not in SPEC_IS_WRONG:
            yield f"{fault.json_path}: {fault.message}"


@pytest.fixture
def operations():
    spec = json.loads(shared("specs/linode.openapi.json").read_bytes())
    return {
        (method.upper(), template(path)): operation
        for path, methods in spec["paths"].items()
        for method, operation in methods.items()
    }


def test_the_adapters_requests_meet_the_spec(exchanges, operations):
    bodies = [(key, request) for key, request, _, _ in exchanges if request]
    assert len({key for key, _ in bodies}) == 7
    for key, request in bodies:
        assert list(spec_faults(request, operations[key]["requestBody"])) == [], key


def test_the_emulators_replies_meet_the_spec_wherever_the_real_ones_do(exchanges, operations):
    def faults(key, reply):
        found = spec_faults(reply, operations[key]["responses"]["200"])
        return {re.sub(r"\[\d+\]|\b\d+ |(?<=devices\.sd)\w", "", fault) for fault in found}

    real = defaultdict(set)
    for row in recorded("linode"):
        key = (row["method"], template(httpx.URL(row["url"]).path))
        if row["status"] == 200 and key in operations:
            real[key] |= faults(key, row["response"])
    assert {key for key, *_ in exchanges} - set(operations) == {("GET", "/nodebalancers/*/vpcs")}
    for key, _, status, reply in exchanges:
        if status == 200 and key in operations:
            assert faults(key, reply) - real[key] == set(), key


@pytest.fixture
def served(real_lbctl):
    cloud = LinodeEmulator()
    servers = [cloud.add_server(f"web-{number}") for number in (1, 2, 3, 4)]
    cloud.add_pool(cloud.add_balancer("front"), servers[:2], 443, protocol="https")
    return LinodeClient(cloud.token, base_url=f"{real_lbctl.serve(cloud)}/v4", retry=False)


def test_lbctl_and_linodes_sdk_see_each_others_changes(served, real_lbctl):
    def config():
        return served.nodebalancers()[0].configs[0]

    private = {linode.label: linode.ipv4[1] for linode in served.linode.instances()}
    config().node_create("web-3", f"{private['web-3']}:8443", weight=9, mode="backup")
    first, second, _ = config().nodes
    first.weight = 77
    first.save()
    second.delete()

    [balancer] = real_lbctl("list", "--json").expect(0).json["load_balancers"]
    members = balancer["pools"][0]["members"]
    assert sorted((m["instance"], m["port"], m["weight"], m["state"]) for m in members) == [
        ("web-1", 443, 77, "active"),
        ("web-3", 8443, 9, "backup"),
    ]

    real_lbctl("attach", "front", "web-4", "--port", 444, "--weight", 5, "-y", "--no-wait").expect(
        0
    )
    real_lbctl("detach", "front", "web-3", "--drain", 0, "-y").expect(0)
    assert [(node.label, node.address, node.weight, node.mode) for node in config().nodes] == [
        ("web-1", f"{private['web-1']}:443", 77, "accept"),
        ("web-4", f"{private['web-4']}:444", 5, "accept"),
    ]


def test_the_emulator_refuses_the_redacted_certificate_that_the_sdk_sends_back(served):
    config = served.nodebalancers()[0].configs[0]
    config.check_path = "/ready"
    with pytest.raises(ApiError, match="ssl_cert"):
        config.save()
