// Games in Portable Game Notation. A PgnReader cuts a stream into games, which is quick, and any
// thread can then parse them:
//
//   PgnGame game;
//   for (PgnText text; reader.Next(text);) {
//     if (const auto problem = ParsePgn(text, PgnDetail::kMainLine, game)) ...
//   }
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chess/notation.h"

namespace hone::chess {

// A game beyond one of these cannot be used.
inline constexpr size_t kMostPgnBytes = size_t{16} << 20;
inline constexpr size_t kMostPgnTags = 1000;
inline constexpr int kMostPgnMoves = 50'000;  // In plies, with those of variations.
inline constexpr int kDeepestVariation = 100;

struct PgnTag {
  std::string name;
  std::string value;

  bool operator==(const PgnTag&) const = default;
};

// Empty if there is no such tag.
std::string_view TagValue(const std::vector<PgnTag>& tags, std::string_view name);

// Why a game cannot be used.
struct PgnProblem {
  // One of a few literals, such as "illegal move", by which to count.
  std::string_view kind;
  std::string detail;
  uint64_t line = 0;
};

// A game whose moves are still text.
struct PgnText {
  std::vector<PgnTag> tags;
  std::string movetext;
  uint64_t first_line = 0;
  uint64_t movetext_line = 0;
  // All that it took in the file.
  size_t bytes = 0;
};

struct PgnMove;
using PgnLine = std::vector<PgnMove>;

struct PgnMove {
  // "No move" is a pass; see AfterMoveOrPass.
  Move move;
  // Numeric annotation glyphs; !, ?, +- and the like become theirs.
  std::vector<uint8_t> nags = {};
  // Several comments in a row are joined by a space. Only a variation's first move has one before.
  std::string comment_before = {};
  std::string comment = {};
  // What could have been played instead of this move. None is empty.
  std::vector<PgnLine> variations = {};

  bool operator==(const PgnMove&) const = default;
};

struct PgnGame {
  std::vector<PgnTag> tags;
  Fen start = {Position::Start()};
  // Then its positions lack their castling rights, and only AfterMoveOrPass can play its moves.
  bool is_chess960 = false;
  // Before the first move.
  std::string comment;
  PgnLine moves;
  // 1, 0 or -1 for White: that of the Result tag, or else the one after the moves.
  std::optional<int> result;
};

// kMainLine passes over variations without checking them, and leaves PgnGame::tags empty.
enum class PgnDetail { kMainLine, kEverything };

// Overwrites `game`, whose buffers it reuses.
std::optional<PgnProblem> ParsePgn(const PgnText& text, PgnDetail detail, PgnGame& game);

// Ends with a blank line. A start other than the standard one must be in the tags.
std::string ToPgn(const PgnGame& game);
// With the moves as they were read, whatever is wrong with them.
std::string ToPgn(const PgnText& game);

// The evaluation in a comment on a move, in pawns for the side that made it; infinite for a mate.
// Reads [%eval 0.42] and wv=0.42, which are for White, and a leading +0.15/26, which is not.
std::optional<double> FindEvaluation(std::string_view comment, Color mover);

}  // namespace hone::chess
