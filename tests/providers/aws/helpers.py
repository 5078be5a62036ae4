def pools(result):
    """The members of each pool that `list --json` shows, by LB/POOL."""
    return {
        f"{balancer['name']}/{pool['name']}": pool["members"]
        for balancer in result.json["load_balancers"]
        for pool in balancer["pools"]
    }


def column(result, field):
    return [member[field] for members in pools(result).values() for member in members]


def calls(cloud, action):
    return [call for call in cloud.calls if call.query.action == action]


def targets(cloud, action):
    """The targets of each such call."""
    return [call.query.records("Targets.member") for call in calls(cloud, action)]


def seats(cloud, pool):
    return sorted((cloud.owner(m.address).name, m.port, m.state) for m in pool.members)


def before(cloud, action, event):
    """Have something happen just ahead of the next such call."""
    pending = [event]

    def intercept(call, answer):
        if pending and call.query.action == action:
            pending.pop()()
        return answer()

    cloud.interceptors.append(intercept)
