// Finds where games begin and end, so that a damaged one costs no other.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "chess/pgn.h"
#include "io/input.h"

namespace hone::chess {

class PgnReader {
 public:
  explicit PgnReader(Input& input) : input_(input) {}

  // False at the end. Fails only if the input cannot be read, or is not text.
  bool Next(PgnText& game);
  // Also gives the lines since the last call that are no game's: those that begin with '%', and
  // with ';' outside the moves. They stood before this game's moves, or at the end.
  bool Next(PgnText& game, std::string& remarks);

 private:
  enum class Place { kMoves, kComment, kAfterResult, kCommentAfterResult };

  static bool IsComment(Place place) {
    return place == Place::kComment || place == Place::kCommentAfterResult;
  }

  void KeepRemark(std::string_view line);
  // Passes over lines that begin with '%', except in a comment.
  bool NextLine(Place place = Place::kMoves);
  // Stops before what is neither space nor a remark for programs. False at the end.
  bool SkipSpace();
  // Up to the moves. False at the end.
  bool BeginGame(PgnText& game);
  void ReadTags(PgnText& game);
  void ReadMovetext(PgnText& game);
  bool LineBeginsGame(Place place, int depth) const;
  // How much of the line's rest belongs to this game.
  size_t ScanLine(Place& place, int& depth, bool& has_moves) const;

  Input& input_;
  std::string line_;
  std::string_view rest_;
  uint64_t line_number_ = 0;
  // Between this line and the last with text.
  int64_t blank_lines_ = 0;
  bool keeps_remarks_ = false;
  std::string remarks_;
};

}  // namespace hone::chess
