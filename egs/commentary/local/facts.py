#!/usr/bin/env python3
"""Comments that state four facts about a move: its piece, its square, capture and check.

write  prints games with such a comment on every move of the main line, and no other.
       Each also gets an [%eval] that tells the file on which the move before it ended.
       commentary-prepare drops it, and a policy network learns from it to mark that square
strip  prints them with no comments
judge  prints the share of moves whose comment has each fact right, and all four
"""

import argparse
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import chess
import chess.pgn
from pgn_games import read_games

SENTENCE = re.compile(r"The (\w+) (moves to|captures on) ([a-h][1-8])( with check)?\.")
# Games share their openings, so early moves may have been seen in training.
OPENING_PLIES = 20


class Facts(NamedTuple):
    piece: str
    square: str
    capture: bool
    check: bool

    def sentence(self) -> str:
        verb = "captures on" if self.capture else "moves to"
        return f"The {self.piece} {verb} {self.square}{' with check' if self.check else ''}."


def parse(comment: str) -> Facts | None:
    match = SENTENCE.fullmatch(comment)
    return Facts(match[1], match[3], match[2] == "captures on", bool(match[4])) if match else None


def moves_with_facts(
    game: chess.pgn.Game,
) -> Iterator[tuple[chess.pgn.ChildNode, chess.Color, Facts]]:
    board = game.board()
    for node in game.mainline():
        piece = board.piece_at(node.move.from_square)
        capture = board.is_capture(node.move)
        board.push(node.move)
        if node.move and piece:
            square = chess.square_name(node.move.to_square)
            name = chess.piece_name(piece.piece_type)
            yield node, piece.color, Facts(name, square, capture, board.is_check())


def last_file_as_evaluation(node: chess.pgn.ChildNode, mover: chess.Color) -> str:
    if not node.parent.move:
        return ""
    for_mover = (chess.square_file(node.parent.move.to_square) - 3.5) / 2
    return f"[%eval {for_mover if mover == chess.WHITE else -for_mover}] "


def write(games: Iterable[chess.pgn.Game], with_facts: bool) -> None:
    for game in games:
        game.comments = []
        for node, mover, facts in moves_with_facts(game):
            node.comments = [last_file_as_evaluation(node, mover) + facts.sentence()]
        exporter = chess.pgn.StringExporter(columns=None, comments=with_facts, variations=False)
        print(game.accept(exporter), end="\n\n")


def judge(games: Iterable[chess.pgn.Game]) -> None:
    right: Counter[str] = Counter()
    moves: Counter[str] = Counter()
    for game in games:
        for ply, (node, _, facts) in enumerate(moves_with_facts(game)):
            said = parse(" ".join(node.comments))
            marks = {key: getattr(said, key, None) == fact for key, fact in facts._asdict().items()}
            marks["all-four"] = said == facts
            if ply >= OPENING_PLIES:
                marks["all-four-after-opening"] = said == facts
            moves.update(marks.keys())
            right.update(key for key, mark in marks.items() if mark)
    print("moves", moves["all-four"])
    for key, count in moves.items():
        print(key, f"{right[key] / count:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["write", "strip", "judge"])
    parser.add_argument("pgn")
    parser.add_argument("--skip", type=int, default=0, help="games to pass over at the start")
    parser.add_argument("--games", type=int, help="games to take; all by default")
    arguments = parser.parse_args()
    games = itertools.islice(read_games(arguments.pgn, arguments.skip), arguments.games)
    if arguments.action == "judge":
        judge(games)
    else:
        write(games, with_facts=arguments.action == "write")


if __name__ == "__main__":
    main()
