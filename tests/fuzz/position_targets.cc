// Binpack and its relatives.

#include "base/hash.h"
#include "binpack/convert.h"
#include "binpack/game_reader.h"
#include "binpack/salvage.h"
#include "binpack/statistics.h"
#include "binpack/viri_games.h"
#include "binpack/writer.h"
#include "chess/moves.h"
#include "chess/notation.h"
#include "fuzz/target.h"

namespace hone::fuzz {
namespace {

using namespace binpack;

std::string Converted(const std::string& bytes, Format source, Format target) {
  ConvertOptions options;
  options.from = source;
  return Written([&](Output& output) { Convert(AsFile(bytes), target, options, output); });
}

// Short games from a position that soon gives every kind of move.
std::string SeedBinpack(uint64_t seed) {
  const chess::Position start =
      chess::ParseFen("r3k2r/1P4p1/8/3pP3/8/8/1p6/R3K2R w KQkq d6").position;
  Random random(seed, "fuzz seed");
  std::vector<Entry> entries;
  for (chess::Position position : {start, chess::Position::Start(), start}) {
    for (int ply = 0; ply < 6 && !LegalMoves(position).empty(); ++ply) {
      const std::vector<chess::Move> moves = LegalMoves(position);
      entries.push_back({position, moves[random.Below(moves.size())],
                         static_cast<int16_t>(random.Uniform(-900, 900)), 0, 20 + ply});
      position.Play(entries.back().move);
    }
  }
  return Written([&](Output& output) {
    Writer writer(output);
    for (const Entry& entry : entries) writer.Write(entry);
    writer.Flush();
  });
}

template <Format kFormat>
Seeds SeedsOf() {
  Seeds seeds;
  for (const uint64_t seed : {1, 2, 3}) {
    seeds.push_back(Converted(SeedBinpack(seed), Format::kBinpack, kFormat));
  }
  return seeds;
}

// What any format gives must be fit to write in any other, and to read from that again.
template <Format kFormat>
void RunConversion(const std::string& bytes) {
  const auto target =
      static_cast<Format>(HashBytes(bytes.data(), bytes.size()) % static_cast<int>(Format::kViri));
  const bool has_moves = kFormat != Format::kBullet && kFormat != Format::kBulletText;
  const std::string converted = Converted(bytes, kFormat, target);
  RequireSuccess([&] { Converted(converted, target, Format::kPlain); });
  if (!has_moves) return;
  const std::string games = Converted(bytes, kFormat, Format::kViri);
  RequireSuccess([&] { Converted(games, Format::kViri, Format::kPlain); });
}

void RunViri(const std::string& bytes) {
  FindViriGame(BytesOf(bytes));
  RunConversion<Format::kViri>(bytes);
}

Seeds PayloadSeeds() {
  Seeds seeds = SeedsOf<Format::kBinpack>();
  for (std::string& seed : seeds) seed.erase(0, kChunkHeaderBytes);
  return seeds;
}

// Features are found by these without a check.
void RequireTrainable(const FilteredGame& game) {
  for (const TrainingPosition& position : game.positions) {
    const chess::Bitboard kings = position.types.Of(chess::kKing);
    Require(position.PieceCount() <= chess::kMaxPieces && chess::PopCount(kings) == 2 &&
                chess::PopCount(kings & position.theirs) == 1,
            "a position has at most 32 pieces, and a king of each side");
  }
}

// Training checks less than a conversion does.
void RunPayload(const std::string& bytes) {
  static const Filter kKeepsAll({});
  static const Filter kThins({.random_fen_skipping = 3,
                              .filtered = true,
                              .wld_filtered = true,
                              .simple_eval_skipping = 100});
  // Of the exact size, so that a read beyond it shows.
  const std::vector<uint8_t> payload(bytes.begin(), bytes.end());
  const ChunkView chunk = {payload, "input"};
  for (const Filter* filter : {&kKeepsAll, &kThins}) {
    GameReader(*filter, kFixedDraws, false).Read(chunk, [](const FilteredGame& game) {
      RequireTrainable(game);
    });
  }
  CountChunk(chunk);
}

void RunSalvage(const std::string& bytes) {
  ChunkSalvager salvager(AsFile(bytes));
  for (ChunkView chunk; salvager.Next(chunk);) IsSound(chunk);
}

Seeds SalvageSeeds() { return {SeedBinpack(1) + "damage" + SeedBinpack(2) + SeedBinpack(3)}; }

template <Format kFormat>
constexpr Target kConversion = {SeedsOf<kFormat>, RunConversion<kFormat>};

}  // namespace

Targets PositionTargets() {
  return {{"binpack", kConversion<Format::kBinpack>},
          {"binpack-chains", {PayloadSeeds, RunPayload}},
          {"binpack-salvage", {SalvageSeeds, RunSalvage}},
          {"plain", kConversion<Format::kPlain>},
          {"bin", kConversion<Format::kBin>},
          {"bulletformat", kConversion<Format::kBullet>},
          {"bulletformat-text", kConversion<Format::kBulletText>},
          {"viriformat", {SeedsOf<Format::kViri>, RunViri}},
          {"pgn-positions", {PgnSeeds, RunConversion<Format::kPgn>}}};
}

}  // namespace hone::fuzz
