"""Emissions for texts of any length: overlapping windows, batched by length and stitched together again."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .packed import ranges

Emit = Callable[[np.ndarray, np.ndarray], np.ndarray]  # ids and mask [batch, length] to [batch, length, emissions]

MAX_CONTEXT = 48  # tokens that a window reads beyond the part it answers for, on each side
MAX_PADDING = 1 / 24  # of a full batch: about what one more call would cost


def cut_windows(bounds: np.ndarray, size: int) -> np.ndarray:
    """[windows, 4]: each reads the tokens `[0]:[1]` and answers for `[2]:[3]`. Every token is answered for once."""
    context = min(MAX_CONTEXT, size // 4)
    whole = np.stack([bounds[:-1], bounds[1:]] * 2, axis=1)
    lengths = np.diff(bounds)
    parts = [whole[(lengths > 0) & (lengths <= size)]]
    for low, high, _, _ in whole[lengths > size].tolist():
        starts = np.append(np.arange(low, high - size, size - 2 * context), high - size)
        seams = (starts[1:] + starts[:-1] + size) // 2
        parts.append(np.stack([starts, starts + size, np.append(low, seams), np.append(seams, high)], axis=1))
    return np.concatenate(parts)


def _batches(widths: np.ndarray, batch_tokens: int) -> Iterator[slice]:
    """Runs of the descending `widths` that hold at most `batch_tokens` and little padding."""
    low = 0
    while low < len(widths):
        run = widths[low : low + max(1, batch_tokens // widths[low])]
        high = low + int(((run[0] - run).cumsum() <= MAX_PADDING * batch_tokens).sum())
        yield slice(low, high)
        low = high


def pad_batch(
    ids: np.ndarray, lengths: np.ndarray, prefix: Sequence[int], suffix: Sequence[int], pad_id: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Packed `ids` as rows with their special tokens: the input ids, the attention mask, and where `ids` went."""
    columns = np.arange(lengths.max() + len(prefix) + len(suffix)) - len(prefix)
    own = (columns >= 0) & (columns < lengths[:, None])
    input_ids = np.full(own.shape, pad_id)
    input_ids[own] = ids
    input_ids[:, : len(prefix)] = prefix
    for offset, special_id in enumerate(suffix):
        input_ids[np.arange(len(lengths)), lengths + len(prefix) + offset] = special_id
    return input_ids, (columns < lengths[:, None] + len(suffix)).astype(np.int64), own


class Windows:
    """Runs `emit` over packed token ids. `max_length` and `batch_tokens` count special tokens too."""

    def __init__(self, emit: Emit, prefix: Sequence[int], suffix: Sequence[int], pad_id: int, max_length: int) -> None:
        self._emit, self._specials = emit, (prefix, suffix, pad_id)
        self._extra = len(prefix) + len(suffix)
        self.size = max_length - self._extra
        if self.size < 1:
            raise ValueError(f"a window of {max_length} tokens has no room beside {self._extra} special tokens")

    def emissions(self, ids: np.ndarray, bounds: np.ndarray, width: int, batch_tokens: int) -> np.ndarray:
        """[tokens, width]."""
        if len(bounds) == 2 and len(ids) <= self.size:  # one short text, as in a web request: nothing to plan
            prefix, suffix, _ = self._specials
            row = np.array([[*prefix, *ids.tolist(), *suffix]], np.int64)
            return self._emit(row, np.ones(row.shape, np.int64))[0, len(prefix) : len(prefix) + len(ids)]
        windows = cut_windows(bounds, self.size)
        windows = windows[np.argsort(windows[:, 0] - windows[:, 1], kind="stable")]
        stitched = np.empty((len(ids), width), np.float32)
        for batch in _batches(windows[:, 1] - windows[:, 0] + self._extra, batch_tokens):
            start, stop, answer_start, answer_stop = windows[batch].T
            input_ids, mask, _ = pad_batch(ids[ranges(start, stop)], stop - start, *self._specials)
            shift = np.arange(len(start)) * input_ids.shape[1] + len(self._specials[0]) - start
            rows = ranges(answer_start + shift, answer_stop + shift)
            stitched[ranges(answer_start, answer_stop)] = self._emit(input_ids, mask).reshape(-1, width).take(rows, 0)
        return stitched
