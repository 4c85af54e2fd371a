"""Checks an export under onnxruntime against policy-predict, with inputs made from the manual.

Usage: policy_onnx.py own MODEL ONNX PGN MODEL-WITH-SWAPPED-VALUE-HEADS
       policy_onnx.py lc0 MODEL ONNX RECORDS...
"""

import gzip
import subprocess
import sys
from pathlib import Path

import chess.pgn
import numpy
import onnx
import onnxruntime

DIRECTIONS = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
JUMPS = [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)]
SHIFTS = [(x * far, y * far) for x, y in DIRECTIONS for far in range(1, 8)] + JUMPS
RECORD_BYTES = 8356


def shift(start, end):
    return end % 8 - start % 8, end // 8 - start // 8


def squares(board, move):
    """As the mover sees them, with castling as the king's move to its rook."""
    start, end = move.from_square, move.to_square
    if board.is_castling(move):
        end = start + (3 if end > start else -4)
    return (start, end) if board.turn == chess.WHITE else (start ^ 56, end ^ 56)


def own_index(board, move):
    start, end = squares(board, move)
    if move.promotion in (None, chess.QUEEN):
        return 64 * SHIFTS.index(shift(start, end)) + start
    return 64 * (64 + 3 * (move.promotion - chess.KNIGHT) + shift(start, end)[0] + 1) + start


def lc0_table():
    moves = [(a, b, None) for a in range(64) for b in range(64) if shift(a, b) in SHIFTS]
    steps = [(a, b) for a in range(48, 56) for b in range(56, 64) if abs(b - a - 8) <= 1]
    pieces = (chess.QUEEN, chess.ROOK, chess.BISHOP)
    moves += [(a, b, piece) for a, b in steps for piece in pieces]
    return {move: index for index, move in enumerate(moves)}


LC0_TABLE = lc0_table()


def lc0_index(board, move):
    piece = None if move.promotion == chess.KNIGHT else move.promotion
    return LC0_TABLE[*squares(board, move), piece]


def bits(words, order):
    return numpy.unpackbits(numpy.frombuffer(words, numpy.uint8), bitorder=order).reshape(-1, 8, 8)


def flat_planes(values):
    return numpy.multiply.outer(numpy.array(values, float), numpy.ones((8, 8)))


def block(board):
    colours = (board.turn, not board.turn)
    masks = [board.pieces_mask(kind, colour) for colour in colours for kind in chess.PIECE_TYPES]
    pieces = bits(numpy.array(masks, numpy.uint64).tobytes(), "little")
    seen = pieces if board.turn == chess.WHITE else pieces[:, ::-1]
    return numpy.concatenate([seen, flat_planes([board.is_repetition(2)])])


def own_positions(pgn):
    with Path(pgn).open() as games:
        game = chess.pgn.read_game(games)
    board = game.board()
    blocks = [block(board)] * 8
    for move in game.mainline_moves():
        has_rights = (board.has_kingside_castling_rights, board.has_queenside_castling_rights)
        state = [has(colour) for colour in (board.turn, not board.turn) for has in has_rights]
        state.append(board.halfmove_clock / 99)
        yield board.copy(), numpy.concatenate([*blocks[-8:], flat_planes(state)])
        board.push(move)
        blocks.append(block(board))


def lc0_positions(paths):
    for path in paths:
        data = gzip.decompress(Path(path).read_bytes())
        board = chess.Board()
        for start in range(0, len(data), RECORD_BYTES):
            record = data[start : start + RECORD_BYTES]
            state = flat_planes([*record[8272:8278], 0, 1])
            yield board.copy(), numpy.concatenate([bits(record[7440:8272], "big"), state])
            played = int.from_bytes(record[8344:8346], "little")
            board.push(next(m for m in board.legal_moves if lc0_index(board, m) == played))


def predictions(model, boards):
    lines = "".join(f"startpos {' '.join(map(str, board.move_stack))}\n" for board in boards)
    command = ["policy-predict", "--use-gpu=no", model]
    answers = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=True)
    for words in map(str.split, answers.stdout.splitlines()):
        yield dict(zip(words[::2], map(float, words[1::2]), strict=True))


def assert_close(actual, expected):
    assert numpy.ptp(expected) > 1e-3, "the model says the same of everything"
    numpy.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def main(form, model, exported, *files):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported, options)
    positions = own_positions(files[0]) if form == "own" else lc0_positions(files)
    boards, planes = zip(*positions, strict=True)
    feed = {"planes" if form == "own" else "/input/planes": numpy.array(planes, numpy.float32)}
    logits, values, *search_values = session.run(None, feed)

    index = own_index if form == "own" else lc0_index
    answers = list(predictions(model, boards))
    assert_close(values[:, 0], [answer.pop("value") for answer in answers])
    for board, row, answer in zip(boards, logits, answers, strict=True):
        legal = list(board.legal_moves)
        assert sorted(answer) == sorted(map(str, legal))
        odds = numpy.exp(row[[index(board, move) for move in legal]])
        assert_close([*odds / odds.sum(), 0], [*(answer[str(move)] for move in legal), 0])
    if form == "own":
        assert_close(search_values[0][:, 0], [a["value"] for a in predictions(files[1], boards)])
    print("positions", len(boards))
    print("promotions", sum(bool(m.promotion) for board in boards for m in board.legal_moves))


if __name__ == "__main__":
    main(*sys.argv[1:])
