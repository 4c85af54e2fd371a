#include "chess/notation.h"

#include <algorithm>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "chess/fen_board.h"
#include "chess/moves.h"
#include "chess/text_writer.h"

namespace hone::chess {
namespace {

constexpr std::string_view kPieceLetters = "PNBRQKpnbrqk";
constexpr std::string_view kRightLetters = "QKqk";  // In the order of CastlingRight()'s bits.

enum class Role : uint8_t { kField, kSpace, kTail };

constexpr auto kRoles = [] {
  std::array<Role, 256> roles{};
  for (const char letter : std::string_view(" \t\r\n")) roles[letter] = Role::kSpace;
  for (const char letter : std::string_view(";|,")) roles[letter] = Role::kTail;
  return roles;
}();

// How far the text surely has no space and no tail, found 16 letters at a time.
size_t CountFieldLetters(std::string_view text) {
  size_t size = 0;
  for (; size + sizeof(__m128i) <= text.size(); size += sizeof(__m128i)) {
    const __m128i letters = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&text[size]));
    const int stops = _mm_movemask_epi8(_mm_cmplt_epi8(letters, _mm_set1_epi8('-')) |
                                        _mm_cmpeq_epi8(letters, _mm_set1_epi8(';')) |
                                        _mm_cmpeq_epi8(letters, _mm_set1_epi8('|')));
    if (stops != 0) return size + __builtin_ctz(stops);
  }
  return size;
}

std::optional<Square> ParseSquare(std::string_view text) {
  if (text.size() != 2 || text[0] < 'a' || text[0] > 'h' || text[1] < '1' || text[1] > '8')
    return std::nullopt;
  return MakeSquare(text[0] - 'a', text[1] - '1');
}

class FenParser {
 public:
  explicit FenParser(std::string_view text) : text_(text), rest_(text) {}

  Fen Parse() {
    Fen fen;
    Position& position = fen.position;
    const std::string_view board = RequireField("a board");
    ParseBoard(board, ParseSide(RequireField("the side to move")), position);
    position.set_castling_rights(ParseRights(RequireField("the castling rights")));
    const std::optional<Square> target = ParseTarget(RequireField("the en-passant square"));
    if (const std::optional<int> counter = NextNumber()) {
      position.set_fifty_move_counter(*counter);
      fen.full_move = std::max(1, NextNumber().value_or(1));
    }

    if (!target) {
      RequirePossible(position);
      return fen;
    }
    Position with_target = position;
    with_target.set_en_passant(*target);
    RequirePossible(with_target);
    if (position.CanCaptureEnPassant(*target)) position = with_target;
    return fen;
  }

 private:
  [[noreturn]] void Refuse(std::string_view expected, std::string_view found) const {
    Fail("bad FEN {}: expected {}, found {}", Excerpt(Trim(text_)), expected, found);
  }
  [[noreturn]] void RefuseText(std::string_view expected, std::string_view found) const {
    Refuse(expected, Excerpt(found));
  }

  // `size` letters are known to have the role.
  std::string_view Take(Role role, size_t size = 0) {
    while (size < rest_.size() && kRoles[static_cast<uint8_t>(rest_[size])] == role) ++size;
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view NextField() {
    Take(Role::kSpace);
    return Take(Role::kField, CountFieldLetters(rest_));
  }

  std::string_view RequireField(std::string_view what) {
    const std::string_view field = NextField();
    if (field.empty()) Refuse(what, "the end of the text");
    return field;
  }

  // Nothing if the next field is the start of a tail instead.
  [[gnu::always_inline]] std::optional<int> NextNumber() {
    const std::string_view field = NextField();
    if (field.empty() || field == "-" || (field[0] != '-' && (field[0] < '0' || field[0] > '9')))
      return std::nullopt;
    const std::optional<uint16_t> number = ParseNumber<uint16_t>(field);
    if (!number) RefuseText("a move counter", field);
    return number;
  }

  void ParseBoard(std::string_view field, Color side_to_move, Position& position) const {
    std::array<char, kFenBoardRoom> padded{};
    field.copy(padded.data(), padded.size());
    if (!ReadFenBoard(padded.data(), field.size(), side_to_move, position)) RefuseBoard(field);
  }

  [[noreturn, gnu::cold]] void RefuseBoard(std::string_view field) const {
    if (std::ranges::count(field, '/') != 7) RefuseText("8 ranks separated by '/'", field);
    for (int rank = 8;; --rank) {
      const std::string_view row = field.substr(0, field.find('/'));
      field.remove_prefix(std::min(field.size(), row.size() + 1));
      size_t files = 0;
      for (const char letter : row) {
        const bool is_piece = kPieceLetters.find(letter) != std::string_view::npos;
        if (!is_piece && (letter < '1' || letter > '8'))
          RefuseText("a piece letter or 1 to 8", {&letter, 1});
        files += is_piece ? 1 : letter - '0';
      }
      if (files != 8) RefuseText("8 squares on rank " + std::to_string(rank), row);
    }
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
    const std::optional<Square> target = ParseSquare(field);
    if (!target) RefuseText("an en-passant square or '-'", field);
    return target;
  }

  void RequirePossible(const Position& position) const {
    constexpr std::string_view kExpected = "a possible position";
    if (const char* defect = position.FindDefect()) Refuse(kExpected, defect);
    if (position.OpponentInCheck()) Refuse(kExpected, "the side that is not to move in check");
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

Fen ParseFen(std::string_view text) { return FenParser(text).Parse(); }

std::string ToFen(const Position& position, int full_move) {
  std::array<char, kFenRoom> text{};
  return {text.data(), WriteFen(position, full_move, text.data())};
}

std::string SquareName(Square square) {
  return {static_cast<char>('a' + FileOf(square)), static_cast<char>('1' + RankOf(square))};
}

std::string ToUci(Move move) {
  std::array<char, 16> text{};
  return {text.data(), WriteUci(move, text.data())};
}

[[gnu::flatten]] Move ParseUciOrNone(const Position& position, std::string_view text) {
  if (text.size() != 4 && text.size() != 5) return {};
  const std::optional<Square> from = ParseSquare(text.substr(0, 2));
  const std::optional<Square> to = ParseSquare(text.substr(2, 2));
  if (!from || !to) return {};
  PieceType promotion = kNoPiece;
  if (text.size() == 5) {
    const size_t type = kPieceLetters.substr(kNumPieceTypes).find(text[4]);
    if (type == std::string_view::npos) return {};
    promotion = static_cast<PieceType>(type);
  }
  Move move = MoveBetween(position, *from, *to, promotion);
  if (std::abs(*from - *to) == 2 && position.TypeAt(*from) == kKing) {
    move = {*from, CastlingRookSquare(position.side_to_move(), SideOfCastling(move)),
            MoveKind::kCastling};
  }
  if (move.promotion != promotion || !IsLegal(position, move)) return {};
  return move;
}

std::optional<Move> ParseUci(const Position& position, std::string_view text) {
  const Move move = ParseUciOrNone(position, text);
  return move.IsNone() ? std::nullopt : std::optional(move);
}

}  // namespace hone::chess
