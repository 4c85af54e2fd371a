#include "chess/notation.h"

#include <algorithm>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "chess/moves.h"

namespace hone::chess {
namespace {

constexpr std::string_view kPieceLetters = "PNBRQKpnbrqk";
constexpr std::string_view kRightLetters = "QKqk";  // In the order of CastlingRight()'s bits.
constexpr std::string_view kSpaces = " \t\r\n";

char PieceLetter(Color color, PieceType type) {
  return kPieceLetters[kNumPieceTypes * color + type];
}

class FenParser {
 public:
  explicit FenParser(std::string_view text)
      : text_(Trim(text)), rest_(text_.substr(0, text_.find_first_of(";|,"))) {}

  Fen Parse() {
    Fen fen;
    Position& position = fen.position;
    const std::string_view board = RequireField("a board");
    position = ParseBoard(board, ParseSide(RequireField("the side to move")));
    position.set_castling_rights(ParseRights(RequireField("the castling rights")));
    const std::optional<Square> target = ParseTarget(RequireField("the en-passant square"));
    if (const std::optional<int> counter = NextNumber()) {
      position.set_fifty_move_counter(*counter);
      fen.full_move = std::max(1, NextNumber().value_or(1));
    }

    Position with_target = position;
    if (target) with_target.set_en_passant(*target);
    RequirePossible(with_target);
    if (target && position.CanCaptureEnPassant(*target)) position = with_target;
    return fen;
  }

 private:
  [[noreturn]] void Refuse(std::string_view expected, std::string_view found) const {
    Fail("bad FEN {}: expected {}, found {}", Excerpt(text_), expected, found);
  }
  [[noreturn]] void RefuseText(std::string_view expected, std::string_view found) const {
    Refuse(expected, Excerpt(found));
  }

  std::string_view NextField() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(kSpaces)));
    const std::string_view field = rest_.substr(0, rest_.find_first_of(kSpaces));
    rest_.remove_prefix(field.size());
    return field;
  }

  std::string_view RequireField(std::string_view what) {
    const std::string_view field = NextField();
    if (field.empty()) Refuse(what, "the end of the text");
    return field;
  }

  // Nothing if the next field is the start of a tail instead.
  std::optional<int> NextNumber() {
    const std::string_view field = NextField();
    if (field == "-" || field.find_first_of("-0123456789") != 0) return std::nullopt;
    const std::optional<uint16_t> number = ParseNumber<uint16_t>(field);
    if (!number) RefuseText("a move counter", field);
    return number;
  }

  Position ParseBoard(std::string_view field, Color side_to_move) const {
    if (std::ranges::count(field, '/') != 7) RefuseText("8 ranks separated by '/'", field);
    TypePlanes types;
    Bitboard black = 0;
    for (int rank = 7; rank >= 0; --rank) {
      const std::string_view row = field.substr(0, field.find('/'));
      field.remove_prefix(std::min(field.size(), row.size() + 1));
      int file = 0;
      for (const char letter : row) {
        if (letter >= '1' && letter <= '8') {
          file += letter - '0';
          continue;
        }
        const size_t piece = kPieceLetters.find(letter);
        if (piece == std::string_view::npos) RefuseText("a piece letter or 1 to 8", {&letter, 1});
        if (file < 8) {
          types.Set(MakeSquare(file, rank), static_cast<PieceType>(piece % kNumPieceTypes));
          if (piece >= kNumPieceTypes) black |= Bit(MakeSquare(file, rank));
        }
        ++file;
      }
      if (file != 8) RefuseText("8 squares on rank " + std::to_string(rank + 1), row);
    }
    return {types, black, side_to_move};
  }

  Color ParseSide(std::string_view field) const {
    if (field != "w" && field != "b") RefuseText("'w' or 'b' as the side to move", field);
    return field == "w" ? kWhite : kBlack;
  }

  unsigned ParseRights(std::string_view field) const {
    if (field == "-") return 0;
    unsigned rights = 0;
    for (const char letter : field) {
      const size_t right = kRightLetters.find(letter);
      if (right == std::string_view::npos) RefuseText("castling rights from 'KQkq', or '-'", field);
      rights |= 1U << right;
    }
    return rights;
  }

  std::optional<Square> ParseTarget(std::string_view field) const {
    if (field == "-") return std::nullopt;
    if (field.size() != 2 || field[0] < 'a' || field[0] > 'h' || field[1] < '1' || field[1] > '8') {
      RefuseText("an en-passant square or '-'", field);
    }
    return MakeSquare(field[0] - 'a', field[1] - '1');
  }

  void RequirePossible(const Position& position) const {
    constexpr std::string_view kExpected = "a possible position";
    if (const char* defect = position.FindDefect()) Refuse(kExpected, defect);
    if (position.OpponentInCheck()) Refuse(kExpected, "the side that is not to move in check");
    for (const Color color : {kWhite, kBlack}) {
      if (PopCount(position.Pieces(color, kPawn)) > 8)
        Refuse(kExpected, "a side with more than 8 pawns");
      if ((position.HasCastlingRight(color, kLong) || position.HasCastlingRight(color, kShort)) &&
          position.KingSquare(color) != Relative(color, kE1)) {
        Refuse(kExpected, "a castling right without the king on its first square");
      }
    }
  }

  std::string_view text_;
  std::string_view rest_;
};

std::string BoardText(const Position& position) {
  std::string text;
  for (int rank = 7; rank >= 0; --rank) {
    for (int file = 0; file < 8; ++file) {
      const Square square = MakeSquare(file, rank);
      if (position.TypeAt(square) != kNoPiece) {
        text += PieceLetter(position.ColorAt(square), position.TypeAt(square));
      } else if (file > 0 && text.back() >= '1' && text.back() <= '8') {
        ++text.back();
      } else {
        text += '1';
      }
    }
    if (rank > 0) text += '/';
  }
  return text;
}

}  // namespace

Fen ParseFen(std::string_view text) { return FenParser(text).Parse(); }

std::string ToFen(const Position& position, int full_move) {
  std::string text = BoardText(position) + (position.side_to_move() == kWhite ? " w " : " b ");
  for (const int right : {1, 0, 3, 2}) {
    if ((position.castling_rights() >> right & 1) != 0) text += kRightLetters[right];
  }
  text += position.castling_rights() == 0 ? "- " : " ";
  text += position.en_passant() == 0 ? "-" : SquareName(LowestSquare(position.en_passant()));
  return text + ' ' + std::to_string(position.fifty_move_counter()) + ' ' +
         std::to_string(full_move);
}

std::string SquareName(Square square) {
  return {static_cast<char>('a' + FileOf(square)), static_cast<char>('1' + RankOf(square))};
}

std::string ToUci(Move move) {
  if (move.IsNone()) return "0000";
  std::string text = SquareName(move.from);
  text += SquareName(move.kind == MoveKind::kCastling ? CastledKingSquare(move) : move.to);
  if (move.kind == MoveKind::kPromotion) text += PieceLetter(kBlack, move.promotion);
  return text;
}

std::optional<Move> ParseUci(const Position& position, std::string_view text) {
  for (const Move move : LegalMoves(position)) {
    if (text == ToUci(move) ||
        (move.kind == MoveKind::kCastling && text == ToUci({move.from, move.to}))) {
      return move;
    }
  }
  return std::nullopt;
}

}  // namespace hone::chess
