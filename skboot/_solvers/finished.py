"""The replicates that a run has finished, which outlast an interrupt."""

from copy import copy
from dataclasses import dataclass, field, replace

from skboot._solvers.batch import Batch
from skboot._storage.state import stored_as


@stored_as("piece")
@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive replicates, from number `start`."""

    start: int
    batch: Batch

    @property
    def stop(self) -> int:
        """The number after the last."""
        return self.start + len(self.batch.values)


@stored_as("finished")
@dataclass(eq=False)
class Finished:
    """Pieces in any order. Workers finish out of turn, so there may be gaps between them."""

    pieces: list[Piece] = field(default_factory=list)

    def missing(self, count: int) -> list[range]:
        """List the gaps among the first `count` replicates."""
        pieces = self._within(count)
        starts = [0, *(piece.stop for piece in pieces)]
        stops = [*(piece.start for piece in pieces), count]
        return [gap for gap in map(range, starts, stops) if gap]

    def joined(self, count: int, release: bool) -> Batch:
        """Return the replicates before the first gap, and from now on hold them as one piece.

        With `release`, the pieces give up their arrays on the way, which an interrupt would lose.
        """
        end = next((gap.start for gap in self.missing(count)), count)
        batches = [piece.batch if release else copy(piece.batch) for piece in self._within(end)]
        batch = Batch.join(batches)
        self.pieces = [Piece(0, batch), *(piece for piece in self.pieces if piece.stop > end)]
        return batch

    def make_portable(self) -> None:
        """Replace errors and warnings by copies that can be pickled, and that hold no data."""
        for i, piece in enumerate(self.pieces):
            batch = piece.batch
            if batch.failures.counts or batch.warnings.counts:
                batch = replace(batch, failures=copy(batch.failures), warnings=copy(batch.warnings))
                self.pieces[i] = Piece(piece.start, batch)

    def _within(self, count: int) -> list[Piece]:
        """Return, in order, pieces that neither overlap nor pass `count`."""
        chosen: list[Piece] = []
        for piece in sorted(self.pieces, key=lambda piece: (piece.start, -piece.stop)):
            if piece.stop <= count and (not chosen or piece.start >= chosen[-1].stop):
                chosen.append(piece)
        return chosen
