"""A running change, a line for each thing that happens."""

from lbctl.cli.output import Stream
from lbctl.cli.views.steps import subject
from lbctl.core.steps import Action, Step
from lbctl.engine.events import Event, Happening

_BANNERS = {
    Happening.ROLLING_BACK: "Rolling back.",
    Happening.STOPPING: "Stopping once the write in flight is over. Interrupt again to stop now.",
}
_STYLES = {Happening.DONE: "green", Happening.FAILED: "bold red", Happening.NOTED: "yellow"}


class Progress:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._waits: dict[Step, str] = {}

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __call__(self, event: Event) -> None:
        step = event.step
        if step is None:
            self._stream.print((_BANNERS[event.happening], "bold yellow"))
        elif step.action is not Action.CHECKPOINT and self._is_news(step, event):
            text = "" if event.happening is Happening.FAILED else event.text
            self._stream.print(
                [
                    (f"{event.happening:8}", _STYLES.get(event.happening, "dim")),
                    f"{step.pool}  " if step.pool else "",
                    f"{step.action} {subject(step)}",
                    f": {text}" if text else "",
                ]
            )

    def _is_news(self, step: Step, event: Event) -> bool:
        if event.happening is not Happening.WAITING:
            return event.happening is not Happening.STARTED
        earlier, self._waits[step] = self._waits.get(step), event.text
        return earlier != event.text
