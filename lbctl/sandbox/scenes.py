"""The sandbox's fleet: four small accounts, each with the failure that its cloud is known for."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lbctl.sandbox.azure import AzureEmulator
from lbctl.sandbox.emulator import Emulator
from lbctl.sandbox.ibm_classic import IbmClassicEmulator
from lbctl.sandbox.linode import LinodeEmulator
from lbctl.sandbox.scaleway import ScalewayEmulator
from lbctl.sandbox.state import Server

SPEED = 20  # simulated seconds to a real one, so that boots and checks are short

# IBM's six balancers should follow the servers tagged "app".
MANIFEST = "version = 1\n" + "".join(
    f'\n[[pools]]\ncontext = "ibm-classic"\npool = "edge-{number}/default"\ntags = ["app"]\n'
    for number in range(1, 7)
)


@dataclass
class Scene:
    """An account in good order, and the mishap that then befalls it."""

    cloud: Emulator
    story: str
    mishap: Callable[[], object] = lambda: None


class Stage:
    """The scenes, on one quick clock."""

    def __init__(self) -> None:
        self._skipped = 0.0
        self.scenes = [scene(self._clock) for scene in (_scaleway, _ibm, _linode, _azure)]

    def go_wrong(self) -> None:
        """Let every mishap happen, long enough ago for the checks to have noticed."""
        for scene in self.scenes:
            scene.mishap()
        self._skipped += 600

    def _clock(self) -> float:
        return time.monotonic() * SPEED + self._skipped


def _scaleway(clock: Callable[[], float]) -> Scene:
    cloud = ScalewayEmulator(clock)
    web = list(_servers(cloud, "web", 3))
    cloud.add_server("web-4")
    shop = cloud.add_balancer("shop")
    cloud.add_pool(shop, web, name="web")
    cloud.add_pool(shop, web[:2], 8080, name="api")
    story = "web-2 came back from a resize at another address; its pools kept the old one"
    return Scene(cloud, story, lambda: cloud.set_address(web[1]))


def _ibm(clock: Callable[[], float]) -> Scene:
    cloud = IbmClassicEmulator(clock)
    cloud.busy_time = 10
    apps = list(_servers(cloud, "app", 2))
    for number in range(1, 7):
        balancer = cloud.add_balancer(f"edge-{number}")
        more_ports = [8080] if number == 1 else []
        pool = cloud.add_pool(balancer, apps, algorithm="ROUNDROBIN", more_ports=more_ports)
        for check in pool.checks:
            cloud.change_check(check, interval=2, timeout=1, retries=1)
    story = "app-3 is missing from six balancers, each of which is busy after every write"
    return Scene(cloud, story, lambda: cloud.add_server("app-3", ["app"]))


def _linode(clock: Callable[[], float]) -> Scene:
    cloud = LinodeEmulator(clock)
    blogs = list(_servers(cloud, "blog", 3))
    pool = cloud.add_pool(cloud.add_balancer("blog"), blogs)
    cloud.change_check(pool.checks[0], interval=2, timeout=1, retries=1)
    pool.members[1].weight = 100
    story = "blog-2 was deleted and made again, and its node silently went with it"
    return Scene(cloud, story, lambda: cloud.recreate(blogs[1]))


def _azure(clock: Callable[[], float]) -> Scene:
    cloud = AzureEmulator(clock)
    vms = list(_servers(cloud, "vm", 3))
    cloud.add_pool(cloud.add_balancer("portal"), vms[:2], name="web")
    return Scene(
        cloud, "members are attached through their NICs, and read back as nameless entries"
    )


def _servers(cloud: Emulator, role: str, number: int) -> Iterator[Server]:
    tag = f"role={role}" if isinstance(cloud, AzureEmulator) else role
    return (cloud.add_server(f"{role}-{n}", [tag]) for n in range(1, number + 1))
