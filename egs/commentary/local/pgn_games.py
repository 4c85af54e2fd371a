"""The games of a PGN file, for the scripts beside this one."""

import gzip
from collections.abc import Iterator

import chess.pgn


def read_games(path: str, skip: int = 0) -> Iterator[chess.pgn.Game]:
    opener = gzip.open if path.endswith(".gz") else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        for _ in range(skip):
            chess.pgn.skip_game(file)
        while (game := chess.pgn.read_game(file)) is not None:
            yield game
