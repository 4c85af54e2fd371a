#!/usr/bin/env python3
"""Counts the comments of a PGN that commentary-generate, given that PGN, repeated word for word."""

import argparse
import re

import chess.pgn
from pgn_games import read_games

COMMAND = re.compile(r"\[%[^]]*\]")
WORD = re.compile(r"\S*[^\W\d_]\S*")


def words(node: chess.pgn.GameNode) -> list[str]:
    """Without what cleaning may strip: commands, brackets, quotes, and words with no letter."""
    prose = COMMAND.sub(" ", " ".join(node.comments))
    return WORD.findall(re.sub(r"[][(){}\"'“”]", "", prose))


def count_recalled(original: chess.pgn.Game, annotated: chess.pgn.Game) -> int:
    recalled = 0
    pairs: list[tuple[chess.pgn.GameNode, chess.pgn.GameNode]] = [(original, annotated)]
    while pairs:
        old, new = pairs.pop()
        pairs.extend(zip(old.variations, new.variations, strict=True))
        expected = words(old)
        recalled += bool(expected) and words(new) == expected + expected
    return recalled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("original")
    parser.add_argument("annotated")
    arguments = parser.parse_args()
    games = zip(read_games(arguments.original), read_games(arguments.annotated), strict=True)
    print("recalled", sum(count_recalled(old, new) for old, new in games))


if __name__ == "__main__":
    main()
