#include "games/move_index.h"

#include <array>

#include "chess/moves.h"

namespace hone::games {
namespace {

using namespace chess;

struct Shift {
  int files;
  int ranks;
};

constexpr int kLongestSlide = 7;
constexpr int kFirstUnderPromotion = 64;

// Slides by direction, clockwise from north, and distance; jumps, clockwise; under-promotions.
constexpr std::array<Shift, kPolicyPlanes> kShifts = [] {
  constexpr Shift kSteps[] = {{0, 1}, {1, 1}, {1, 0}, {1, -1}, {0, -1}, {-1, -1}, {-1, 0}, {-1, 1}};
  constexpr Shift kJumps[] = {{1, 2},   {2, 1},   {2, -1}, {1, -2},
                              {-1, -2}, {-2, -1}, {-2, 1}, {-1, 2}};
  std::array<Shift, kPolicyPlanes> shifts{};
  int plane = 0;
  for (const Shift step : kSteps) {
    for (int far = 1; far <= kLongestSlide; ++far) {
      shifts[plane++] = {far * step.files, far * step.ranks};
    }
  }
  for (const Shift jump : kJumps) shifts[plane++] = jump;
  for (; plane < kPolicyPlanes; ++plane)
    shifts[plane] = {(plane - kFirstUnderPromotion) % 3 - 1, 1};
  return shifts;
}();

constexpr int kSpan = 2 * kLongestSlide + 1;
constexpr int PlaceOf(Shift shift) {
  return (shift.ranks + kLongestSlide) * kSpan + shift.files + kLongestSlide;
}

constexpr auto kPlaneOfShift = [] {
  std::array<uint8_t, kSpan * kSpan> planes{};
  for (int plane = 0; plane < kFirstUnderPromotion; ++plane)
    planes[PlaceOf(kShifts[plane])] = plane;
  return planes;
}();

}  // namespace

int MoveIndex(Color mover, Move move) {
  const Square from = Relative(mover, move.from);
  const Square to = Relative(mover, move.to);
  const Shift shift = {FileOf(to) - FileOf(from), RankOf(to) - RankOf(from)};
  const int plane = move.kind == MoveKind::kPromotion && move.promotion != kQueen
                        ? kFirstUnderPromotion + 3 * (move.promotion - kKnight) + shift.files + 1
                        : kPlaneOfShift[PlaceOf(shift)];
  return kSquares * plane + from;
}

std::optional<Move> MoveOfIndex(const Position& position, int index) {
  if (index < 0 || index >= kPolicySize) return std::nullopt;
  const int plane = index / kSquares;
  const int from = index % kSquares;
  const int file = FileOf(from) + kShifts[plane].files;
  const int rank = RankOf(from) + kShifts[plane].ranks;
  if (file < 0 || file > 7 || rank < 0 || rank > 7) return std::nullopt;
  const auto promotion = static_cast<PieceType>(
      plane < kFirstUnderPromotion ? kQueen : kKnight + (plane - kFirstUnderPromotion) / 3);
  const Color mover = position.side_to_move();
  const Move move = MoveBetween(position, Relative(mover, from),
                                Relative(mover, MakeSquare(file, rank)), promotion);
  if (!IsLegal(position, move) || MoveIndex(mover, move) != index) return std::nullopt;
  return move;
}

const std::vector<Move>& Lc0Moves() {
  static const std::vector<Move> kMoves = [] {
    std::vector<Move> moves;
    for (int square = 0; square < kNumSquares; ++square) {
      const auto from = static_cast<Square>(square);
      for (Bitboard to = VisibleFrom(from, 0); to != 0;)
        moves.push_back({from, PopLowestSquare(to)});
    }
    for (int file = 0; file < 8; ++file) {
      for (int to = std::max(file - 1, 0); to <= std::min(file + 1, 7); ++to) {
        for (const PieceType type : {kQueen, kRook, kBishop}) {
          moves.push_back({MakeSquare(file, 6), MakeSquare(to, 7), MoveKind::kPromotion, type});
        }
      }
    }
    return moves;
  }();
  return kMoves;
}

}  // namespace hone::games
