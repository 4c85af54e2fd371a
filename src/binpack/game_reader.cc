#include "binpack/game_reader.h"

#include <utility>

#include "base/hash.h"
#include "binpack/game_decoder.h"
#include "binpack/record_games.h"

namespace hone::binpack {
namespace {

constexpr uint64_t kGamesPerExplained = 32;

// Writes every entry at `end`, and moves on past those kept: that costs less than guessing which.
[[gnu::noinline]] Chain FilterChain(ChunkDecoder& decoder, const Entry& stem, const Filter& filter,
                                    Filter::GameState& game, VerdictCounts& verdicts,
                                    TrainingPosition*& end) {
  Filter::GameState state = game;
  TrainingPosition* next = end;
  const Chain chain = decoder.DecodeChain(stem, [&](const Entry& entry) {
    const Verdict verdict = filter.Judge(entry, state);
    ++verdicts.of[verdict];
    *next = ToTrainingPosition(entry);
    next += static_cast<int>(verdict == kKept);
  });
  game = state;
  end = next;
  return chain;
}

// Builds nothing for an entry that is dropped, and mostly does not even look at its board.
[[gnu::noinline]] Chain ThinChain(ChunkDecoder& decoder, const Entry& stem, const Filter& filter,
                                  Filter::GameState& game, VerdictCounts& verdicts,
                                  TrainingPosition*& end) {
  Filter::GameState state = game;
  const TrainingPosition* const begin = end;
  const Chain chain = decoder.DecodeChain(stem, [&](const Entry& entry) {
    filter.IfKept(entry, state, [&] { *end++ = ToTrainingPosition(entry); });
  });
  game = state;
  verdicts.of[kKept] += end - begin;
  verdicts.unexplained += chain.entries - (end - begin);
  return chain;
}

}  // namespace

void GameReader::Read(const ChunkView& chunk, FunctionRef<void(const FilteredGame&)> visit,
                      uint64_t end_offset) {
  if (chunk.format != Format::kBinpack)
    return ReadRecordGames(chunk, filter_, draws_, end_offset, verdicts_, visit);
  for (GameDecoder games(chunk); !games.Done() && games.file_offset() < end_offset;) {
    FilteredGame game;
    game.offset = games.file_offset();
    game.first_ply = games.stem().ply;
    Filter::GameState state = {draws_.Fork(game.offset)};
    // A draw that no entry uses, so that each pass explains other games.
    const bool explain = explain_all_ || std::exchange(first_game_, false) ||
                         state.draws.Bits(UINT64_MAX) % kGamesPerExplained == 0;
    const auto filter_chain = explain ? FilterChain : ThinChain;
    size_t kept = 0;
    chains_.clear();
    const Chain whole = games.DecodeGame([&](ChunkDecoder& decoder, const Entry& stem) {
      positions_.resize(std::max(positions_.size(), kept + decoder.NextChainEntries()));
      TrainingPosition* const begin = &positions_[kept];
      TrainingPosition* end = begin;
      const Chain chain = filter_chain(decoder, stem, filter_, state, verdicts_, end);
      chains_.push_back(
          {HashBytes(chain.bytes.data(), chain.bytes.size()), static_cast<uint32_t>(end - begin)});
      kept += end - begin;
      game.hash = MixBits(game.hash + chains_.back().hash);
      return chain;
    });
    game.bytes = whole.bytes.size();
    game.last_ply = whole.last.ply;
    game.chains = chains_;
    game.positions = {positions_.data(), kept};
    visit(game);
  }
}

Filter FitFilter(const FilterRules& rules, std::span<const ChunkView> sample) {
  if (rules.piece_balance == PieceBalance::kOff) return Filter(rules);
  const Filter unbalanced(Filter::Unbalanced(rules));
  GameReader reader(unbalanced, kFixedDraws);
  PieceHistogram pieces{};
  for (const ChunkView& chunk : sample) {
    reader.Read(chunk, [&](const FilteredGame& game) {
      for (const TrainingPosition& position : game.positions) ++pieces[position.PieceCount()];
    });
  }
  return Filter(rules, pieces);
}

}  // namespace hone::binpack
