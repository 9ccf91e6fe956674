"""Tensors as the language has them: views of storage that `assign` changes."""

from dataclasses import dataclass

import numpy as np

from differential.balls import Ball, broadcast, gathered, positions


@dataclass
class Storage:
    content: Ball


class Tensor:
    """`at` gives each element's position in the storage, as a NumPy view with the same strides."""

    def __init__(self, storage, at=None):
        self.storage, self._at = storage, at

    @staticmethod
    def of(ball):
        return Tensor(Storage(ball))

    @property
    def at(self):
        return positions(self.storage.content.shape) if self._at is None else self._at

    @property
    def shape(self):
        return (self.storage.content if self._at is None else self._at).shape

    def read(self):
        content = self.storage.content
        return content if self._at is None else gathered([content], self._at)

    def view(self, function):
        """Where NumPy has to copy, so does this."""
        at = self.at
        seen = function(at)
        if seen.size and not np.may_share_memory(seen, at):
            return Tensor.of(gathered([self.storage.content], seen))
        return Tensor(self.storage, seen)

    def assign(self, source):
        old = self.storage.content
        at = np.arange(old.value.size)
        at[self.at] = positions(self.shape, at.size)
        sources = [old, broadcast(source, self.shape)]
        self.storage.content = gathered(sources, at.reshape(old.shape))
