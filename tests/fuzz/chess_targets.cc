// Chess as text: FEN, moves, PGN, and what engines say.

#include "base/text.h"
#include "chess/moves.h"
#include "chess/pgn_reader.h"
#include "chess/san.h"
#include "chess/uci_protocol.h"
#include "commentary/move_planes.h"
#include "commentary/plain_text.h"
#include "fuzz/target.h"
#include "policy/position_line.h"

namespace hone::fuzz {
namespace {

using namespace chess;

Seeds FenSeeds() {
  return {std::string(kStartFen),
          "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R b Kq - 99 200",
          "4k3/1P6/8/3pP3/8/8/6p1/4K2R w K d6 bm e6; id \"x\";"};
}

void RunFen(const std::string& bytes) {
  const Fen fen = ParseFen(bytes);
  const Position& position = fen.position;
  RequireSuccess([&] {
    Require(ParseFen(ToFen(position, fen.full_move)).position == position, "a FEN reads back");
    for (const Move move : LegalMoves(position)) {
      Require(ParseUci(position, ToUci(move)) == move, "a move reads back from UCI");
      Require(ParseSan(position, ToSan(position, move)).move == move, "a move reads back from SAN");
      Require(!AfterMoveOrPass(position, move).OpponentInCheck(), "a legal move ends a check");
    }
  });
}

Seeds LineSeeds() {
  return {"position startpos moves e2e4 d7d5 e4d5", "1. e4 e5 2. Ng1-f3 Nc6 3. Bb5 a6 4. O-O 1-0",
          "fen 4k3/1P6/8/3pP3/8/8/6p1/4K2R w K d6 0 1 moves exd6 gxh1=Q+"};
}

void RunLine(const std::string& bytes) { policy::ParsePositionLine(bytes).planes(); }

void RunPgn(const std::string& bytes) {
  Input input("input", bytes);
  PgnReader reader(input);
  PgnGame game;
  for (PgnText text; reader.Next(text);) {
    ToPgn(text);
    ParsePgn(text, PgnDetail::kMainLine, game);
    if (ParsePgn(text, PgnDetail::kEverything, game)) continue;
    ToPgn(game);
    commentary::ForEachMove(game, true, [](PgnMove& move, const commentary::MovePlanes&) {
      FindEvaluation(move.comment, kWhite);
      commentary::ToSafeComment(move.comment);
    });
  }
}

Seeds UciSeeds() {
  return {
      "option name Hash type spin default 16 min 1 max 1024\nHash=32\n"
      "option name Style type combo default A var A var B b\nstyle=b b\n"
      "info depth 3 multipv 1 score cp -12 upperbound pv e2e4\ninfo score mate -3\n"};
}

void RunUci(const std::string& bytes) {
  ScoreTracker tracker;
  UciOptionTable options;
  for (const std::string_view line : Split(bytes, "\n")) {
    tracker.Read(line);
    if (tracker.score()) tracker.score()->Centipawns();
    if (line.starts_with("option")) options.Declare(line);
    if (line.find('=') != line.npos) options.SetCommand(line);
  }
}

}  // namespace

Seeds PgnSeeds() {
  return {R"([Event "A \"b\""]
[WhiteElo "2500"]
[Result "1-0"]

{Before} 1. e4! { [%eval 0.42] } e5 $2 {+0.15/26 3s} (1... c5 {caf)"
          "\xe9 \xe2\x99\x94"
          R"(} (1... e6 -- ) 2. Nf3 +-) 2. Nf3 ; rest
Nc6 {wv=-1.5,} 3. Bb5 { [%eval #-3] } a6 4. O-O 1-0

% remark
1. d4 d5 1/2-1/2
)",
          R"([SetUp "1"]
[FEN "4k3/1P6/8/3pP3/8/8/6p1/4K2R w K d6 0 40"]

40. exd6 {+M4/9} gxh1=Q+ {0.00/1} 41. Kd2 {-3.1/20} 0-1

[Variant "Chess960"]
[FEN "1r2k1r1/pppppppp/8/8/8/8/PPPPPPPP/1R2K1R1 w GBgb - 0 1"]

1. O-O {0.1/1} O-O-O {0.2/2} 2. a4 {0.3/3} 1-0
)"};
}

Targets ChessTargets() {
  return {{"fen", {FenSeeds, RunFen}},
          {"position-line", {LineSeeds, RunLine}},
          {"pgn", {PgnSeeds, RunPgn}},
          {"uci", {UciSeeds, RunUci}}};
}

}  // namespace hone::fuzz
