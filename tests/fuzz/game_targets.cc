// The data of policy networks and commentators.

#include <archive.h>
#include <archive_entry.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "chess/moves.h"
#include "commentary/chunk.h"
#include "fuzz/target.h"
#include "games/chunk_format.h"
#include "games/game_files.h"
#include "games/game_store.h"
#include "games/move_index.h"
#include "io/tfrecord.h"
#include "support/policy_games.h"

namespace hone::fuzz {
namespace {

using namespace games;

void Sample(const Game& game) {
  GameStore store;
  const int plies = std::ssize(game.plies);
  const StoredGame stored = store.Add({game.Hash(), plies, GameStore::Pack(game)});
  Planes planes;
  games::Targets targets;
  std::vector<MoveShare> policy;
  for (const int ply : {0, plies - 1}) store.Unpack(stored, ply, planes, targets, policy);
  for (const auto [move, share] : policy) {
    Require(move >= 0 && move < kPolicySize && share >= 0 && share <= 1, "a policy is in range");
  }
  ToRecord(FeaturesOf(game));
}

void ReadAll(GameSource& source) {
  for (Game game; !source.AtEnd();) {
    if (!source.Read(game)) RequireSuccess([&] { Sample(game); });
  }
}

std::unique_ptr<Input> InputOf(const std::string& bytes) {
  return std::make_unique<Input>("input", bytes);
}

void RunGameFile(const std::string& bytes) {
  GameFile file(InputOf(bytes), {});
  while (const std::unique_ptr<GameSource> source = file.Next().source) ReadAll(*source);
}

std::string SeedRecord(bool searched) {
  return ToRecord(FeaturesOf(testing::PolicyGames(0, 1, searched, 0)[0]));
}

std::string PayloadOf(const std::string& record) {
  Input input("seed", record);
  input.Decompress();
  std::string payload;
  ReadTfRecord(input, payload);
  return payload;
}

Seeds ChunkSeeds() { return {PayloadOf(SeedRecord(false)), PayloadOf(SeedRecord(true))}; }

// The frame is put on after the mutation, so that its checksums are right.
void RunChunk(const std::string& bytes) { ReadAll(*NewChunkSource(InputOf(FrameTfRecord(bytes)))); }

Seeds CommentarySeeds() {
  commentary::Examples examples;
  for (const char* comment : {"A fine move.", ""}) examples.Add({}, comment);
  return {PayloadOf(ToChunk(examples))};
}

void RunCommentary(const std::string& bytes) {
  Input input("input", FrameTfRecord(bytes));
  commentary::Examples examples;
  ReadExamples(input, examples);
}

Seeds RecordSeeds() { return {FrameTfRecord("") + FrameTfRecord("more than eight bytes")}; }

void RunRecords(const std::string& bytes) {
  Input input("input", bytes);
  std::string framed;
  for (std::string payload; ReadTfRecord(input, payload);) framed += FrameTfRecord(payload);
  Require(framed == bytes, "records read back");
}

// Nothing else writes lc0's records. In this one all visits go to the double step of the
// king's pawn.
std::string Lc0Record(const chess::Position& position, bool is_first) {
  constexpr size_t kShares = 8;
  constexpr size_t kPlanes = kShares + kLc0Moves * sizeof(float);
  std::string record(8356, '\0');
  const auto put = [&](size_t offset, auto value) {
    std::memcpy(&record[offset], &value, sizeof value);
  };
  put(0, uint64_t{1} << 32 | 6);
  const auto& moves = Lc0Moves();
  const auto e4 = std::ranges::find_if(
      moves, [](chess::Move move) { return move.from == 12 && move.to == 28; });
  put(kShares + (e4 - moves.begin()) * sizeof(float), 1.0F);
  uint64_t block[kBlockPlanes];
  WriteBlock({position}, position.side_to_move(), block);
  for (int plane = 0; plane < (is_first ? 1 : 2) * kBlockPlanes; ++plane) {
    uint64_t mirrored = 0;
    for (int square = 0; square < kSquares; ++square) {
      mirrored |= (block[plane % kBlockPlanes] >> square & 1) << (square ^ 7);
    }
    put(kPlanes + plane * sizeof mirrored, mirrored);
  }
  return record;
}

Seeds Lc0Seeds() {
  const chess::Position start = chess::Position::Start();
  return {Lc0Record(start, true) +
          Lc0Record(AfterMoveOrPass(start, *chess::ParseUci(start, "e2e4")), false)};
}

void RunLc0(const std::string& bytes) { ReadAll(*NewLc0Source(InputOf(bytes))); }

std::string SeedTar(const std::string& name, const std::string& content) {
  std::string bytes(content.size() + 4096, '\0');
  size_t size = 0;
  const std::unique_ptr<archive, int (*)(archive*)> tar(archive_write_new(), archive_write_free);
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_write_set_format_pax_restricted(tar.get());
  archive_write_open_memory(tar.get(), bytes.data(), bytes.size(), &size);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  archive_entry_set_size(entry.get(), std::ssize(content));
  archive_write_header(tar.get(), entry.get());
  archive_write_data(tar.get(), content.data(), content.size());
  archive_write_close(tar.get());
  return bytes.substr(0, size);
}

Seeds FileSeeds() {
  const std::string pgn = PgnSeeds()[0];
  std::string zstd(ZSTD_compressBound(pgn.size()), '\0');
  zstd.resize(ZSTD_compress(zstd.data(), zstd.size(), pgn.data(), pgn.size(), 1));
  const std::string chunk = CompressRecords(SeedRecord(false));
  return {pgn, zstd, chunk, SeedTar("a.chunk", chunk),
          SeedTar(std::string(120, 'a') + ".pgn", pgn)};
}

}  // namespace

Targets GameTargets() {
  return {{"tfrecord", {RecordSeeds, RunRecords}},
          {"game-chunk", {ChunkSeeds, RunChunk}},
          {"commentary-chunk", {CommentarySeeds, RunCommentary}},
          {"lc0", {Lc0Seeds, RunLc0}},
          {"game-files", {FileSeeds, RunGameFile}}};
}

}  // namespace hone::fuzz
