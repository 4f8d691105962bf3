"""A replica's replaced versions, kept as the changes that replaced them."""

from collections import deque
from dataclasses import dataclass

from rankshard.index import tuning
from rankshard.index.run import Run, by_class, merge


@dataclass(slots=True)
class Step:
    """A version that was replaced, and the runs that replaced it."""

    version: int
    count: int
    checksum: int
    replaced_at: float
    change: list[Run]
    # Made at the first read: what undoes this step alone, and the block that begins with it.
    undo: list[Run] | None = None
    undo_block: list[Run] | None = None


class History:
    def __init__(self) -> None:
        self._steps: deque[Step] = deque()
        self._dropped = 0
        self.nbytes = 0

    def __bool__(self) -> bool:
        return bool(self._steps)

    def append(self, step: Step) -> None:
        self._steps.append(step)
        self.nbytes += _size(step)

    def step_from(self, version: int) -> Step | None:
        return next((step for step in reversed(self._steps) if step.version == version), None)

    def undo_since(self, version: int) -> list[Run]:
        """The runs that take the newest version back to this one."""
        steps = [step for step in self._steps if step.version >= version]
        skipped = self._dropped + len(self._steps) - len(steps)
        runs: list[Run] = []
        number = 0
        while number < len(steps):
            step = steps[number]
            self.nbytes -= _size(step)
            if (skipped + number) % tuning.BLOCK_STEPS == 0 and number + tuning.BLOCK_STEPS <= len(
                steps
            ):
                if step.undo_block is None:
                    block = steps[number : number + tuning.BLOCK_STEPS]
                    classes = by_class(run for later in block for run in later.change).values()
                    step.undo_block = [
                        run.negated() for own in classes for run in merge(own, into_base=False)
                    ]
                runs += step.undo_block
                number += tuning.BLOCK_STEPS
            else:
                if step.undo is None:
                    step.undo = [run.negated() for run in step.change]
                runs += step.undo
                number += 1
            self.nbytes += _size(step)
        return runs

    def forget(self, replaced_before: float, keep_from_version: float) -> None:
        while self._steps:
            oldest = self._steps[0]
            if oldest.replaced_at >= replaced_before or oldest.version >= keep_from_version:
                return
            self.nbytes -= _size(self._steps.popleft())
            self._dropped += 1


def _size(step: Step) -> int:
    own = sum(run.nbytes for run in step.change)
    return tuning.STEP_OVERHEAD_BYTES + own + sum(run.nbytes for run in step.undo_block or ())
