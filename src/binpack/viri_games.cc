#include "binpack/viri_games.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "binpack/packed_board.h"
#include "chess/chess960.h"
#include "chess/moves.h"

namespace hone::binpack {
namespace {

// After a PackedBoard.
struct BoardTail {
  uint8_t side_and_target;  // 128 for black, plus the en-passant target or 64.
  uint8_t fifty_move_counter;
  uint16_t full_move;
  int16_t unused_score;
  uint8_t result;  // From 0 for black's win.
  uint8_t spare;
};
constexpr size_t kBoardBytes = PackedBoard::kBytes + sizeof(BoardTail);

constexpr MoveLayout kViriMoves = {.from_shift = 0, .kind_codes = {0, 3, 2, 1}};

// Scores and results are stored for white. This turns them either way.
int ForSide(chess::Color side, int value) { return side == chess::kBlack ? -value : value; }

bool IsChess960(const PackedBoard& board) {
  const auto is_irregular = [&](chess::Color color, chess::Bitboard pieces) {
    const chess::Bitboard home = chess::Bit(chess::Relative(color, chess::kE1));
    const chess::Bitboard corners = home >> 4 | home << 3;
    const chess::Bitboard rooks = board.castling_rooks & pieces;
    return rooks != 0 &&
           ((rooks & ~corners) != 0 || (board.types.Of(chess::kKing) & pieces) != home);
  };
  return is_irregular(chess::kWhite, ~board.black) || is_irregular(chess::kBlack, board.black);
}

class Replay {
 public:
  // Returns null, or what is wrong with the board.
  const char* Start(const uint8_t* bytes) {
    PackedBoard board;
    if (const char* defect = board.Load(bytes)) return defect;
    const auto tail =
        std::bit_cast<BoardTail>(LoadLittleEndian<uint64_t>(bytes + PackedBoard::kBytes));
    const auto side = static_cast<chess::Color>(tail.side_and_target >> 7);
    position_ = chess::Position(board.types, board.black, side);
    position_.set_fifty_move_counter(tail.fifty_move_counter);
    if (IsChess960(board)) {
      chess960_.emplace(board.castling_rooks);
    } else {
      position_.set_castling_rights(_pext_u64(board.castling_rooks, kCorners));
    }
    ply_ = 2 * std::max(tail.full_move - 1, 0) + side;
    result_ = ForSide(side, tail.result - 1);
    if (const char* defect = CompleteBoard(position_, tail.side_and_target & 127)) return defect;
    if (position_.OpponentInCheck()) return "the side that is not to move in check";
    return tail.result > 2 ? "a result that is no win, draw or loss" : nullptr;
  }

  void Describe(uint32_t word, Entry& entry) const {
    entry.position = position_;
    entry.move = kViriMoves.Unpack(word & 0xFFFF);
    entry.score =
        static_cast<int16_t>(ForSide(position_.side_to_move(), static_cast<int16_t>(word >> 16)));
    entry.result = static_cast<int8_t>(result_);
    entry.ply = ply_;
  }

  bool IsChess960Castling(chess::Move move) const {
    return chess960_ && move.kind == chess::MoveKind::kCastling;
  }

  // False if the move is illegal.
  bool Play(chess::Move move) {
    ++ply_;
    result_ = -result_;
    if (move.kind == chess::MoveKind::kCastling) [[unlikely]] {
      const bool legal = chess960_ ? chess960_->Castling(position_, SideOfCastling(move)) == move
                                   : chess::IsLegal(position_, move);
      if (!legal) return false;
      if (chess960_) chess960_->Update(position_, move);
      position_ = chess::AfterMoveOrPass(position_, move);
      return true;
    }
    if (!chess::IsPlayable(position_, move)) return false;
    if (chess960_) chess960_->Update(position_, move);
    position_.Play(move);
    return !position_.OpponentInCheck();
  }

 private:
  chess::Position position_;
  int ply_ = 0;
  int result_ = 0;
  std::optional<chess::Chess960Rights> chess960_;
};

// Whether `bytes` are a possible board and legal moves.
bool Replays(std::span<const uint8_t> bytes) {
  Replay replay;
  if (replay.Start(bytes.data()) != nullptr) return false;
  for (size_t at = kBoardBytes; at < bytes.size(); at += kViriWordBytes) {
    if (!replay.Play(kViriMoves.Unpack(LoadLittleEndian<uint16_t>(&bytes[at])))) return false;
  }
  return true;
}

}  // namespace

size_t ViriGameBytes(std::span<const uint8_t> bytes) {
  const size_t most = std::min(bytes.size(), kMostViriGameBytes);
  for (size_t end = kBoardBytes + kViriWordBytes; end <= most; end += kViriWordBytes) {
    if (LoadLittleEndian<uint32_t>(&bytes[end - kViriWordBytes]) == 0) return end;
  }
  return 0;
}

bool BeginsLikeViriGame(std::span<const uint8_t> bytes) {
  constexpr size_t kShortest = kBoardBytes + kViriWordBytes;
  if (bytes.size() < kShortest) return false;
  return Replays(bytes.first(ViriGameBytes(bytes) == kShortest ? kBoardBytes : kShortest));
}

std::optional<size_t> FindViriGame(std::span<const uint8_t> bytes) {
  for (size_t at = kViriWordBytes; at < bytes.size(); at += kViriWordBytes) {
    if (LoadLittleEndian<uint32_t>(&bytes[at - kViriWordBytes]) != 0) continue;
    // Boards hold zero words too, but what follows those does not replay.
    const size_t size = ViriGameBytes(bytes.subspan(at));
    if (size > kBoardBytes + kViriWordBytes && Replays(bytes.subspan(at, size - kViriWordBytes)))
      return at;
  }
  return std::nullopt;
}

ViriGame DecodeViriGame(const ChunkView& games, size_t at, std::vector<Entry>& entries) {
  const std::span<const uint8_t> bytes = games.payload.subspan(at);
  const uint64_t offset = games.offset + at;
  Replay replay;
  if (const char* defect = bytes.size() < kBoardBytes ? nullptr : replay.Start(bytes.data()))
    FailAtOffset(games.file, offset, "a viriformat board", defect);
  ViriGame game = {ViriGameBytes(bytes)};
  if (game.bytes == 0) {
    FailAtOffset(games.file, offset, "a viriformat game that ends with four zero bytes",
                 "no end: the file is truncated or corrupt");
  }
  for (size_t word = kBoardBytes; word + kViriWordBytes < game.bytes; word += kViriWordBytes) {
    Entry& entry = entries.emplace_back();
    replay.Describe(LoadLittleEndian<uint32_t>(&bytes[word]), entry);
    if (!replay.Play(entry.move)) {
      FailAtOffset(games.file, offset + word, "a legal move",
                   chess::ToUci(entry.move) + " in " + chess::ToFen(entry.position));
    }
    if (replay.IsChess960Castling(entry.move)) {
      entries.pop_back();
      ++game.castlings_left_out;
    }
  }
  return game;
}

uint8_t* EncodeViriGame(std::span<const Entry> entries, uint8_t* out) {
  const auto put = [&](const auto& value) {
    std::memcpy(out, &value, sizeof value);
    out += sizeof value;
  };
  const Entry& first = entries.front();
  const chess::Position& start = first.position;
  PackedBoard{start.types(), start.Pieces(chess::kBlack), CastlingRooks(start)}.Store(out);
  out += PackedBoard::kBytes;
  put(BoardTail{static_cast<uint8_t>(start.side_to_move() << 7 | _tzcnt_u64(start.en_passant())),
                static_cast<uint8_t>(std::min(start.fifty_move_counter(), UINT8_MAX)),
                static_cast<uint16_t>(std::min(first.ply / 2 + 1, UINT16_MAX)), 0,
                static_cast<uint8_t>(ForSide(start.side_to_move(), first.result) + 1), 0});
  for (const Entry& entry : entries) {
    const auto score = static_cast<uint32_t>(ForSide(entry.position.side_to_move(), entry.score));
    put(kViriMoves.Pack(entry.move) | score << 16);
  }
  put(uint32_t{0});
  return out;
}

}  // namespace hone::binpack
