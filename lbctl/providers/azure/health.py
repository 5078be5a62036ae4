"""What a probe says of each member. Azure answers for one load-balancing rule at a time."""

from msgspec import Struct

from lbctl.core.model import Health, Verdict
from lbctl.core.text import canonical_ip
from lbctl.providers.azure.api import Arm, url
from lbctl.providers.azure.faults import Forbidden
from lbctl.providers.azure.operations import Follower
from lbctl.providers.azure.wire import HealthRow, Named, Ref, RuleHealth

_FAILING = {
    "Down_Probe_ApproachingHealthyThreshold": "passing, but not yet enough times in a row",
    "Down_Probe_HttpStatusCodeError": "the probe got a status other than 200",
    "Down_Probe_HttpEndpointUnreachable": "the probe could not connect",
    "Down_Probe_HttpNoResponse": "the probe got no response",
    "Down_Probe_TcpProbeTimeout": "the probe timed out",
    "Down_Probe_NoHealthyBackend": "no member passes the probe",
}
_DOUBTFUL = {
    "Up_Probe_ApproachingUnhealthyThreshold": "still up, but it failed its last probe",
    "Up_Probe_AllDownIsUp": "fails the probe, and gets traffic only because every member does",
    "Up_Platform": "marked up by Azure, not by the probe",
    "Down_Platform": "marked down by Azure, not by the probe",
    "NA": "not probed yet",
}
_OVERRIDDEN = {
    "Up_Admin": Verdict(Health.UNKNOWN, "its admin state is Up, which hides the probe", final=True),
    "Down_Admin": Verdict(Health.UNKNOWN, "its admin state is Down, which hides the probe"),
}
_SILENT = Verdict(Health.UNKNOWN, "Azure has no result, as for a new or stopped VM")
DENIED = Verdict(
    Health.UNKNOWN, "these credentials lack the loadBalancingRules/health action", final=True
)


class Report(Struct, frozen=True):
    rows: dict[str, HealthRow]  # by IP configuration and by address
    otherwise: Verdict = _SILENT

    def verdict(self, key: str) -> Verdict:
        row = self.rows.get(key)
        return _verdict(row) if row else self.otherwise


async def report(api: Arm, rule: Named) -> Report:
    try:
        # A POST, but one that changes nothing.
        accepted = await api.fetch("POST", url(f"{rule.id}/health"))
        response = await Follower(api, f"the health query of rule {rule.name}").result(accepted)
    except Forbidden:
        return Report({}, DENIED)  # a reader can still list the pools
    rows = {}
    for row in api.decode(response, RuleHealth).rows or ():
        named = row.configuration.id if isinstance(row.configuration, Ref) else row.configuration
        for key in (named, canonical_ip(row.ip_address or "")):
            if key:
                rows[key.lower()] = row
    return Report(rows)


def _verdict(row: HealthRow) -> Verdict:
    reason = row.reason or row.state or ""
    if reason == "Up_Probe_Success" and row.state == "Up":
        return Verdict(Health.HEALTHY)
    if reason.startswith("Down_Probe_"):
        return Verdict(Health.UNHEALTHY, _FAILING.get(reason, reason))
    if not reason:
        return _SILENT
    doubt = _DOUBTFUL.get(reason, f"Azure says {reason}, which is not a probe's result")
    return _OVERRIDDEN.get(reason, Verdict(Health.UNKNOWN, doubt))
