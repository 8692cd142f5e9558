"""The count of calls, by what became of them."""

from collections import Counter
from threading import Lock
from typing import TypeAlias

Tally: TypeAlias = Counter[tuple[str, str | None]]  # by name, and the reason for handing it back
_MAX_REASONS = 1000  # an error's message may differ every time

_lock = Lock()
_calls: Tally = Counter()


def count(name: str, reason: str | None, n: int = 1) -> None:
    with _lock:
        if reason and len(_calls) >= _MAX_REASONS and (name, reason) not in _calls:
            reason = "other reasons"
        _calls[name, reason] += n


def snapshot() -> Tally:
    with _lock:
        return _calls.copy()


class Report:
    def __init__(self, calls: Tally) -> None:
        self.accelerated = {name: n for (name, reason), n in calls.items() if reason is None}
        self.handed_back = {(name, reason): n for (name, reason), n in calls.items() if reason is not None}
        self.share = sum(self.accelerated.values()) / max(calls.total(), 1)

    def __repr__(self) -> str:
        done = sum(self.accelerated.values())
        total = done + sum(self.handed_back.values())
        lines = [f"fastlinreg accelerated {done:,} of {total:,} calls" + (f" ({self.share:.0%})." if total else ".")]
        lines += [f"{n:9,}  {name}" for name, n in sorted(self.accelerated.items())]
        if self.handed_back:
            lines.append("These went to scikit-learn:")
            lines += [f"{n:9,}  {name}: {reason}" for (name, reason), n in sorted(self.handed_back.items())]
        return "\n".join(lines)
