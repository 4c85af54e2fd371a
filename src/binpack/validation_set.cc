#include "binpack/validation_set.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/threads.h"

namespace hone::binpack {
namespace {

struct Candidate {
  SampledGame game;
  size_t file;
  const FilteredChain* chains;
  size_t first_position = 0;
};

// The distinct sampled games of files [begin, end) up to a hash, in the order of their hashes,
// which is a random order that no seed changes.
std::vector<Candidate> DistinctGames(const DataSet& data, size_t begin, size_t end,
                                     uint64_t last_hash) {
  std::vector<Candidate> games;
  for (size_t file = begin; file < end; ++file) {
    const FilteredChain* chains = data.sample(file).chains.data();
    for (const SampledGame& game : data.sample(file).games) {
      if (game.hash <= last_hash) games.push_back({game, file, chains});
      chains += game.chains;
    }
  }
  const auto hash = [](const Candidate& candidate) { return candidate.game.hash; };
  std::ranges::stable_sort(games, {}, hash);
  games.erase(std::ranges::unique(games, {}, hash).begin(), games.end());
  return games;
}

void DecodeGame(const DataSet& data, const Candidate& candidate,
                std::span<TrainingPosition> positions) {
  std::vector<uint8_t> buffer;
  const ChunkView bytes =
      data.file(candidate.file).ReadBytes(candidate.game.offset, candidate.game.bytes, buffer);
  GameReader(data.filter(), kFixedDraws).Read(bytes, [&](const FilteredGame& game) {
    const size_t count =
        std::min(game.positions.size(), positions.size() - candidate.first_position);
    for (size_t i = 0; i < count; ++i) {
      positions[candidate.first_position + i] = data.Finish(game.positions[i], candidate.file);
    }
  });
}

}  // namespace

uint64_t HeldOutThreshold(const DataSet& data, double fraction) {
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
  for (size_t file = 0; file < data.training_files(); ++file) {
    for (const SampledGame& game : data.sample(file).games) {
      if (game.kept == 0) continue;
      lowest = std::min(lowest, game.hash);
      highest = std::max(highest, game.hash);
    }
  }
  if (fraction == 0 || lowest >= highest) return 0;
  return std::clamp(static_cast<uint64_t>(std::ldexp(fraction, 64)), lowest + 1, highest);
}

ValidationSet::ValidationSet(const DataSet& data, double fraction, size_t most_positions) {
  const bool given = data.files() > data.training_files();
  if (!given) threshold_ = HeldOutThreshold(data, fraction);
  if (!given && threshold_ == 0) {
    Log("No validation set: {}",
        fraction == 0 ? "--validation-fraction is 0" : "the data holds only one game");
    return;
  }
  std::vector<Candidate> games =
      given ? DistinctGames(data, data.training_files(), data.files(), UINT64_MAX)
            : DistinctGames(data, 0, data.files(), threshold_ - 1);
  size_t taken = 0;
  size_t size = 0;
  for (; taken < games.size() && size < most_positions; ++taken) {
    Candidate& candidate = games[taken];
    candidate.first_position = size;
    size += candidate.game.kept;
    for (const FilteredChain& chain : std::span(candidate.chains, candidate.game.chains))
      chains_.insert(chain.hash);
  }
  positions_.resize(std::min(size, most_positions));
  ParallelFor(taken, [&](int64_t i) { DecodeGame(data, games[i], positions_); });
  Log("Validating on {} positions from {} games {}", positions_.size(), taken,
      given ? "of --validation-data"
            : fmt::format("held out of training; {:.2g}% of all games are held out",
                          std::ldexp(100.0 * threshold_, -64)));
}

double ValidationSet::TrainingPositions(const FileSample& sample) const {
  uint64_t positions = 0;
  std::span<const FilteredChain> chains = sample.chains;
  for (const SampledGame& game : sample.games) {
    for (const FilteredChain& chain : chains.first(game.chains)) {
      if (!HoldsOutGame(game.hash) && !HoldsChain(chain.hash)) positions += chain.kept;
    }
    chains = chains.subspan(game.chains);
  }
  return positions / sample.coverage;
}

}  // namespace hone::binpack
