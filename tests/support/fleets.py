"""Large fleets for any emulator: balancers lb-0, lb-1 and so on, with one pool each."""

import tomli_w


def build_fleet(cloud, balancers, members=20, shared=(), **pool_options):
    """Each pool has servers of its own, and the `shared` ones. The server `spare` is in none."""
    cloud.add_server("spare")
    pools = []
    for lb in range(balancers):
        own = [cloud.add_server(f"web-{lb}-{number}") for number in range(members)]
        balancer = cloud.add_balancer(f"lb-{lb}")
        pools.append(cloud.add_pool(balancer, [*own, *shared], **pool_options))
    return pools


def manifest_of(cloud):
    """A manifest that names every member as it is, so `diff` reads all and finds nothing."""
    entries = [
        {"pool": pool.label, "members": [cloud.owner(m.address).name for m in pool.members]}
        for pool in cloud.pools
    ]
    return tomli_w.dumps({"version": 1, "pools": entries})


def is_later_page(call):
    """Whether a call asks for a listing's second page or beyond, in any cloud's spelling."""
    query = dict(call.request.query_params) | getattr(getattr(call, "query", None), "fields", {})
    numbered = query.get("page", "1") != "1" or not query.get("resultLimit", "0,").startswith("0,")
    return numbered or any(cursor in query for cursor in ("$skiptoken", "Marker", "NextToken"))
