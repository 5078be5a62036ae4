"""A measurement beside its baseline and its target, as a row of a Markdown table."""

from dataclasses import dataclass

HEADER = "| Work | lbctl | Baseline | Outcome | Target | Result |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    baseline: str
    outcome: str
    target: str
    met: bool

    def __str__(self) -> str:
        cells = (self.work, self.measured, self.baseline, self.outcome, self.target)
        return f"| {' | '.join(cells)} | {'met' if self.met else '**MISSED**'} |"


def simulated(work: str, *, virtual: bool = False) -> str:
    return f"{work} (simulated{', virtual clock' if virtual else ''})"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.5 else f"{seconds:.2f} s"


def within(times: float, work: str, seconds: float, baseline: float, what: str) -> Figure:
    ratio = seconds / baseline
    measured, beside = duration(seconds), f"{duration(baseline)}: {what}"
    return Figure(work, measured, beside, f"{ratio:.2f} times", f"at most {times}", ratio <= times)


def faster(times: float, work: str, seconds: float, baseline: float, what: str) -> Figure:
    ratio = baseline / seconds
    measured, beside = duration(seconds), f"{duration(baseline)}: {what}"
    target = f"at least {times}" if times > 1 else "faster"
    return Figure(work, measured, beside, f"{ratio:.1f} times faster", target, ratio >= times)


def never(work: str, happened: int, of: str, baseline: str = "") -> Figure:
    return Figure(work, f"{happened} of {of}", baseline, "", "0", happened == 0)
