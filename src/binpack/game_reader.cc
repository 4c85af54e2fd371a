#include "binpack/game_reader.h"

#include "base/hash.h"
#include "binpack/decoder.h"

namespace hone::binpack {
namespace {

bool CouldFollow(const Entry& earlier, const Entry& later) {
  const int plies = later.ply - earlier.ply;
  const bool same_mover = later.position.side_to_move() == earlier.position.side_to_move();
  if (plies <= 0 || same_mover != (plies % 2 == 0) ||
      later.result != (same_mover ? earlier.result : -earlier.result)) {
    return false;
  }
  for (const chess::Color color : {chess::kWhite, chess::kBlack}) {
    const int lost = chess::PopCount(earlier.position.Pieces(color)) -
                     chess::PopCount(later.position.Pieces(color));
    if (lost < 0 || lost > (plies + 1) / 2) return false;
  }
  return chess::PopCount(later.position.Pieces(chess::kPawn)) <=
         chess::PopCount(earlier.position.Pieces(chess::kPawn));
}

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

}  // namespace

void GameReader::Read(const ChunkView& chunk, FunctionRef<void(const FilteredGame&)> visit,
                      uint64_t end_offset) {
  ChunkDecoder decoder(chunk);
  if (decoder.Done()) return;
  Entry stem = decoder.PeekStem();
  while (!decoder.Done() && chunk.offset + decoder.next_chain() < end_offset) {
    FilteredGame game;
    game.offset = chunk.offset + decoder.next_chain();
    game.first_ply = stem.ply;
    Filter::GameState state = {draws_.Fork(game.offset)};
    size_t kept = 0;
    chains_.clear();
    for (bool more = true; more;) {
      positions_.resize(std::max(positions_.size(), kept + decoder.NextChainEntries()));
      TrainingPosition* const begin = &positions_[kept];
      TrainingPosition* end = begin;
      const Chain chain = FilterChain(decoder, stem, filter_, state, verdicts_, end);
      chains_.push_back(
          {HashBytes(chain.bytes.data(), chain.bytes.size()), static_cast<uint32_t>(end - begin)});
      kept += end - begin;
      game.hash = MixBits(game.hash + chains_.back().hash);
      game.bytes += chain.bytes.size();
      game.last_ply = chain.last.ply;
      if (decoder.Done()) break;
      stem = decoder.PeekStem();
      more = CouldFollow(chain.last, stem);
    }
    game.chains = chains_;
    game.positions = {positions_.data(), kept};
    visit(game);
  }
}

}  // namespace hone::binpack
