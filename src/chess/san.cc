#include "chess/san.h"

#include <optional>

#include "chess/moves.h"
#include "chess/notation.h"

namespace hone::chess {
namespace {

constexpr std::string_view kLetters = "PNBRQK";
constexpr Bitboard kRank1 = 0xFF;

constexpr auto kTypeOfLetter = [] {
  std::array<PieceType, 256> types{};
  types.fill(kNoPiece);
  for (size_t i = 0; i < kLetters.size(); ++i) types[kLetters[i]] = static_cast<PieceType>(i);
  return types;
}();

PieceType TypeOfLetter(int letter) { return kTypeOfLetter[static_cast<uint8_t>(letter)]; }
bool IsFile(char letter) { return letter >= 'a' && letter <= 'h'; }
bool IsRank(char letter) { return letter >= '1' && letter <= '8'; }

// What the text says of a move.
struct Description {
  PieceType piece = kNoPiece;
  Bitboard origins = ~Bitboard{0};
  Square to = kA1;
  PieceType promotion = kNoPiece;
};

std::optional<Description> Describe(std::string_view text) {
  constexpr int kLowercaseBit = 0x20;
  Description move;
  if (text.size() > 2 && text.back() > '9') {
    move.promotion = TypeOfLetter(text.back() & ~kLowercaseBit);
    if (move.promotion == kNoPiece) return std::nullopt;
    text.remove_suffix(text[text.size() - 2] == '=' ? 2 : 1);
  }
  if (text.size() < 2 || !IsFile(text[text.size() - 2]) || !IsRank(text.back())) return {};
  move.to = MakeSquare(text[text.size() - 2] - 'a', text.back() - '1');
  text.remove_suffix(2);
  if (text.ends_with('x') || text.ends_with('-') || text.ends_with(':')) text.remove_suffix(1);
  if (!text.empty()) move.piece = TypeOfLetter(text[0]);
  if (move.piece != kNoPiece) text.remove_prefix(1);
  if (!text.empty() && IsFile(text[0])) {
    move.origins &= kFileA << (text[0] - 'a');
    text.remove_prefix(1);
  } else if (move.piece <= kPawn) {
    move.origins &= kFileA << FileOf(move.to);
  }
  if (text.size() == 1 && IsRank(text[0])) {
    move.origins &= kRank1 << 8 * (text[0] - '1');
  } else if (!text.empty()) {
    return std::nullopt;
  }
  return move;
}

SanReading Judge(const Position& position, Move move) {
  return {IsLegal(position, move) ? SanReading::kLegal : SanReading::kIllegal, move};
}

// Of the legal moves that fit, the last, with a status that tells how many there are.
SanReading Find(const Position& position, const Description& wanted) {
  Bitboard origins = wanted.origins & position.ours() & VisibleFrom(wanted.to, position.Occupied());
  origins &= position.Pieces(wanted.piece == kNoPiece ? kPawn : wanted.piece);
  SanReading reading = {SanReading::kIllegal};
  while (origins != 0) {
    const Move move = MoveBetween(position, PopLowestSquare(origins), wanted.to, wanted.promotion);
    if (move.promotion != wanted.promotion || !IsLegal(position, move)) continue;
    reading = {reading.move.IsNone() ? SanReading::kLegal : SanReading::kAmbiguous, move};
  }
  return reading;
}

SanReading ParseOtherThanSquares(const Position& position, std::string_view text) {
  const Color mover = position.side_to_move();
  if (text == "O-O" || text == "0-0") return Judge(position, CastlingMove(mover, kShort));
  if (text == "O-O-O" || text == "0-0-0") return Judge(position, CastlingMove(mover, kLong));
  if (text == "--" || text == "Z0" || text == "0000") {
    return {position.InCheck() ? SanReading::kIllegal : SanReading::kLegal};
  }
  return {};
}

// As much of a piece's square as tells it from the others that could make the move.
std::string OriginText(const Position& position, Move move) {
  const PieceType piece = position.TypeAt(move.from);
  const auto suffices = [&](Bitboard origins) {
    return Find(position, {piece, origins, move.to}).status == SanReading::kLegal;
  };
  std::string square = SquareName(move.from);
  if (suffices(~Bitboard{0})) return "";
  if (suffices(kFileA << FileOf(move.from))) return square.substr(0, 1);
  if (suffices(kRank1 << 8 * RankOf(move.from))) return square.substr(1);
  return square;
}

std::string TextWithoutCheck(const Position& position, Move move) {
  if (move.kind == MoveKind::kCastling) return SideOfCastling(move) == kShort ? "O-O" : "O-O-O";
  const PieceType piece = position.TypeAt(move.from);
  const bool captures = position.LandsOnEnemy(move) || move.kind == MoveKind::kEnPassant;
  std::string text = piece == kPawn ? SquareName(move.from).substr(0, captures ? 1 : 0)
                                    : kLetters[piece] + OriginText(position, move);
  if (captures) text += 'x';
  text += SquareName(move.to);
  if (move.kind == MoveKind::kPromotion) text += {'=', kLetters[move.promotion]};
  return text;
}

}  // namespace

SanReading ParseSan(const Position& position, std::string_view text) {
  while (text.ends_with('+') || text.ends_with('#')) text.remove_suffix(1);
  std::optional<Description> wanted = Describe(text);
  if (!wanted) return ParseOtherThanSquares(position, text);
  if (PopCount(wanted->origins) == 1) {
    const Square from = LowestSquare(wanted->origins);
    if (wanted->piece == kNoPiece) wanted->piece = position.TypeAt(from);
    if (wanted->piece == kKing && std::abs(wanted->to - from) == 2) {
      const Move move = CastlingMove(position.side_to_move(), wanted->to < from ? kLong : kShort);
      if (move.from == from) return Judge(position, move);
    }
  } else if ((position.ours() & Bit(wanted->to)) != 0) {
    return {SanReading::kIllegal};  // e1h1 castles, but Kh1 does not.
  }
  return Find(position, *wanted);
}

std::string ToSan(const Position& position, Move move) {
  if (move.IsNone()) return "--";
  std::string text = TextWithoutCheck(position, move);
  const Position after = AfterMoveOrPass(position, move);
  if (after.InCheck()) text += LegalMoves(after).empty() ? '#' : '+';
  return text;
}

}  // namespace hone::chess
