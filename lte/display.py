"""Shows the progress of a run or a sweep."""

import time

from tqdm import tqdm

from lte.log import log


class ProgressDisplay:
    """A progress bar on a terminal. Elsewhere it logs a line every 5 to 60 seconds."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None
        self._first: tuple[float, float] | None = None  # A time, and the share done by then.
        self._next_line = 0.0

    def show(self, text: str, share: float) -> None:
        """Shows a status, and the time left at this pace. `share` is 0 if the end is unknown."""
        now = time.monotonic()
        began, share_then = self._first = self._first or (now, share)
        if share_then < share < 1:
            left = (1 - share) * (now - began) / (share - share_then)
            text += f", {tqdm.format_interval(left)} left"
        if self._bar is None:
            self._bar = tqdm(total=1, dynamic_ncols=True, disable=None, bar_format="{desc}")
        if not self._bar.disable:
            self._bar.bar_format = "{desc} {percentage:3.0f}%|{bar}|" if share else "{desc}"
            self._bar.n = share
            self._bar.set_description_str(text)
        elif now >= self._next_line:
            log.info("%s", text)
            self._next_line = now + min(60, max(5, (now - began) / 10))

    def close(self) -> None:
        """Leaves the bar as it stands."""
        if self._bar is not None:
            self._bar.close()
