#pragma once

// Features of two pieces: one that attacks another, and pawns on the same or neighbouring files.
// All sets of a net are numbered one after another, in one table.

#include <cstdint>
#include <span>

#include "nnue/features.h"

namespace hone::nnue {

struct RelationSet {
  enum class Kind { kThreat, kPawnPair };

  Kind kind;
  int rows;
  // Its part in the hash of a Stockfish file.
  uint32_t hash;
};

// Stockfish's Full_Threats and PP_3Wide.
inline constexpr RelationSet kThreats = {RelationSet::Kind::kThreat, 59808, 0x2E6B9D04};
inline constexpr RelationSet kPawnPairs = {RelationSet::Kind::kPawnPair, 4560, 0x86F2B1DD};

// A game has at most 128 of each set. A board that no game reaches loses those beyond the sum.
using RelationView = ViewOf<256>;

// Side 0 is the viewer's, and its pawns move up.
struct RelationMap {
  static constexpr int kAttackers = chess::kKing;

  explicit RelationMap(std::span<const RelationSet> sets);

  // Viewer 0 is the mover.
  HONE_HOST_DEVICE void Expand(const binpack::TrainingPosition& position, int viewer,
                               RelationView& view) const {
    // The king goes to files a to d, which is the opposite of what the piece features do.
    const int flip = 56 * viewer ^ (chess::FileOf(position.KingSquare(viewer)) >= 4 ? 7 : 0);
    uint32_t count = 0;
    const auto add = [&](int row) {
      if (count < RelationView::kSlots) view.rows[count++] = row;
    };
    if (has_threats) ListThreats(position, viewer, flip, add);
    if (first_pair >= 0) ListPawnPairs(position, viewer, flip, add);
    view.count = count;
    view.bank = 0;
  }

  // By side, type and square: what a piece attacks on an empty board, and how many such attacks
  // the lower squares have.
  chess::Bitboard reach[2][kAttackers][chess::kNumSquares] = {};
  uint16_t attacks_before[2][kAttackers][chess::kNumSquares] = {};
  // By the side and type of the attacker and of the target; negative if they make no feature.
  int32_t first_threat[2][kAttackers][2][kAttackers] = {};
  bool has_threats = false;
  int32_t first_pair = -1;

 private:
  void NumberThreats(int first_row);

  // The squares must share a line or be a knight's move apart.
  HONE_HOST_DEVICE chess::Bitboard Between(int from, int to) const {
    const bool is_straight = (reach[0][chess::kRook][from] & chess::Bit(to)) != 0;
    const auto& lines = reach[0][is_straight ? chess::kRook : chess::kBishop];
    return lines[from] & lines[to] & ((chess::Bit(from) - 1) ^ (chess::Bit(to) - 1));
  }

  template <class Add>
  HONE_HOST_DEVICE void ListThreats(const binpack::TrainingPosition& position, int viewer, int flip,
                                    const Add& add) const {
    const chess::Bitboard occupied = position.Occupied();
    const chess::Bitboard pieces = occupied & ~position.types.Of(chess::kKing);
    for (chess::Bitboard attackers = pieces; attackers != 0;) {
      const int from = chess::PopLowestSquare(attackers);
      const int type = position.TypeAt(from);
      const int owner = position.IsTheirs(from);
      const int side = owner ^ viewer;
      for (chess::Bitboard targets = reach[owner][type][from] & pieces; targets != 0;) {
        const int to = chess::PopLowestSquare(targets);
        if (type != chess::kKnight && (Between(from, to) & occupied) != 0) continue;
        const int target = position.TypeAt(to);
        const int first = first_threat[side][type][position.IsTheirs(to) ^ viewer][target];
        // Pieces of one type attack each other, which is one feature.
        if (first < 0 || (target == type && (from ^ flip) < (to ^ flip))) continue;
        add(first + attacks_before[side][type][from ^ flip] +
            chess::PopCount(reach[side][type][from ^ flip] & (chess::Bit(to ^ flip) - 1)));
      }
    }
  }

  template <class Add>
  HONE_HOST_DEVICE void ListPawnPairs(const binpack::TrainingPosition& position, int viewer,
                                      int flip, const Add& add) const {
    constexpr chess::Bitboard kPawnRanks = 0x00FFFFFFFFFFFF00;
    constexpr chess::Bitboard kEveryRank = 0x0101010101010101;
    const auto number = [&](int square) {
      return 48 * (position.IsTheirs(square) ^ viewer) + (square ^ flip) - 8;
    };
    for (chess::Bitboard pawns = position.types.Of(chess::kPawn) & kPawnRanks; pawns != 0;) {
      const int square = chess::PopLowestSquare(pawns);
      const chess::Bitboard three_files = (7 << chess::FileOf(square) >> 1 & 255) * kEveryRank;
      for (chess::Bitboard partners = pawns & three_files; partners != 0;) {
        const int one = number(square);
        const int other = number(chess::PopLowestSquare(partners));
        const int high = one > other ? one : other;
        add(first_pair + high * (high - 1) / 2 + (one + other - high));
      }
    }
  }
};

// View 2n is the mover's of position n, and view 2n + 1 the opponent's.
struct ExpandRelationsOp {
  const RelationMap* map;
  const binpack::TrainingPosition* positions;
  RelationView* views;

  HONE_INLINE void operator()(int64_t index) const {
    const binpack::TrainingPosition position = positions[index / 2];
    map->Expand(position, static_cast<int>(index % 2), views[index]);
  }
};

}  // namespace hone::nnue
