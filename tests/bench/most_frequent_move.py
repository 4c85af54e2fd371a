#!/usr/bin/env python3
"""The accuracy of always playing the legal move that is most frequent in the training games.

Usage: most_frequent_move.py TRAINING-DIR VALIDATION-DIR

Both are folders of chunks. Moves are told apart as a policy does, in the mover's view.
"""

import argparse
import collections
import pathlib
import struct
import zlib

import chess

STEPS = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
JUMPS = [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)]
SHIFTS = [(x * far, y * far) for x, y in STEPS for far in range(1, 8)] + JUMPS
WORDS = 18
CORNERS = [chess.BB_H1, chess.BB_A1, chess.BB_H8, chess.BB_A8]


def read_varint(data, at):
    value = shift = 0
    while data[at] & 128:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def integers(data):
    values, at = [], 0
    while at < len(data):
        value, at = read_varint(data, at)
        values.append(value)
    return values


def fields(message):
    """All the fields of a chunk's messages have a length."""
    at = 0
    while at < len(message):
        length, at = read_varint(message, at + 1)
        yield message[at : at + length]
        at += length


def games(folder):
    """Yields each game's lists by name, still packed."""
    for path in sorted(folder.glob("*.chunk")):
        data, at = zlib.decompress(path.read_bytes()), 0
        while at < len(data):
            (length,) = struct.unpack_from("<Q", data, at)
            (features,) = fields(data[at + 12 : at + 12 + length])
            entries = map(fields, fields(features))
            yield {name.decode(): next(fields(next(fields(lists)))) for name, lists in entries}
            at += length + 16


def best_moves(game):
    indices = integers(game["policy_indices"])
    shares = struct.unpack(f"<{len(indices)}f", game["policy_values"])
    end = 0
    for length in integers(game["policy_row_lengths"]):
        end += length
        yield indices[max(range(end - length, end), key=lambda i: (shares[i], -indices[i]))]


def boards(game):
    """The mover is always White here."""
    words = integers(game["image_pieces_auxiliary"])
    their_pawns_before = 0
    for at in range(0, len(words), WORDS):
        planes = words[at : at + WORDS]
        # In this mode castling is the king going to its rook.
        board = chess.Board(None, chess960=True)
        for plane in range(12):
            for square in chess.scan_forward(planes[plane]):
                board.set_piece_at(square, chess.Piece(plane % 6 + 1, plane < 6))
        board.castling_rights = sum(rook & planes[13 + i] for i, rook in enumerate(CORNERS))
        left = their_pawns_before & ~planes[6] & chess.BB_RANK_7
        if left >> 16 & planes[6] & ~their_pawns_before:
            board.ep_square = chess.lsb(left) - 8
        their_pawns_before = chess.flip_vertical(planes[0])
        yield board


def index_of(move):
    files = chess.square_file(move.to_square) - chess.square_file(move.from_square)
    ranks = chess.square_rank(move.to_square) - chess.square_rank(move.from_square)
    if move.promotion in (None, chess.QUEEN):
        return 64 * SHIFTS.index((files, ranks)) + move.from_square
    return 64 * (64 + 3 * (move.promotion - chess.KNIGHT) + files + 1) + move.from_square


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("training", type=pathlib.Path)
    parser.add_argument("validation", type=pathlib.Path)
    folders = parser.parse_args()
    counts = collections.Counter(m for game in games(folders.training) for m in best_moves(game))
    right = total = 0
    for game in games(folders.validation):
        for board, best in zip(boards(game), best_moves(game), strict=True):
            legal = sorted(map(index_of, board.legal_moves))
            if best not in legal:
                parser.exit(1, f"expected a legal move in {board.fen()}, found index {best}\n")
            right += max(legal, key=counts.__getitem__) == best
            total += 1
    if not counts or total == 0:
        parser.error("expected chunks in both folders")
    print(f"examples {total}\naccuracy {right / total:.4f}")


if __name__ == "__main__":
    main()
