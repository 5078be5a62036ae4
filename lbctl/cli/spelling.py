"""The argument that means a thing: its name, or its id where the name is shared or untypable."""

from lbctl.core.fleet import Fleet
from lbctl.core.model import Can, Instance, Member, Pool
from lbctl.core.text import format_address


def is_typable(name: str) -> bool:
    return bool(name.strip()) and name.isprintable() and not name.startswith("-")


def pool_word(fleet: Fleet, pool: Pool) -> str:
    word = fleet.argument(pool)
    return word if is_typable(word) else f"{pool.ref.balancer.id}/{pool.ref.id}"


def instance_word(fleet: Fleet, instance: Instance) -> str:
    is_unique = len(fleet.directory.named(instance.name)) < 2
    return instance.name if is_unique and is_typable(instance.name) else instance.id


def member_word(fleet: Fleet, pool: Pool, member: Member) -> str:
    if member.instance:
        return instance_word(fleet, member.instance)
    shares_address = Can.PORT in pool.can and len(pool.at(member.endpoint)) > 1
    return format_address(member.endpoint.address, member.port if shares_address else None) or (
        member.endpoint.key
    )
