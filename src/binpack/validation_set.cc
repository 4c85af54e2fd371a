#include "binpack/validation_set.h"

#include <algorithm>
#include <cmath>
#include <numeric>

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

constexpr uint64_t kFewestGamesToJudge = 100;

std::vector<size_t> TrainedFiles(const DataSet& data, std::span<const double> weights) {
  std::vector<size_t> files;
  for (size_t file = 0; file < data.training_files(); ++file) {
    if (weights.empty() || weights[file] > 0) files.push_back(file);
  }
  return files;
}

std::vector<size_t> ValidationFiles(const DataSet& data) {
  std::vector<size_t> files(data.files() - data.training_files());
  std::iota(files.begin(), files.end(), data.training_files());
  return files;
}

// Chains that have been shuffled apart each pass for a game.
void WarnOfScatteredGames(const DataSet& data, size_t file) {
  const FileSample& sample = data.sample(file);
  if (sample.games.size() < kFewestGamesToJudge || 2 * sample.partial_games < sample.games.size()) {
    return;
  }
  Warn(
      "{}: {:.0f}% of its games begin after or end before ply {}, so they are probably parts of "
      "games, as after "
      "a shuffle by chain or by position. Other parts of the held-out games are then trained on, which flatters the "
      "loss on them; use the unshuffled file, or separate validation data",
      data.file(file).name(), 100.0 * sample.partial_games / sample.games.size(), kMiddleGamePly);
}

// The distinct sampled games of `files` up to a hash, in the order of their hashes, which is a
// random order that no seed changes.
std::vector<Candidate> DistinctGames(const DataSet& data, std::span<const size_t> files,
                                     uint64_t last_hash) {
  std::vector<Candidate> games;
  for (const size_t file : files) {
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
  GameReader(data.filter(candidate.file), kFixedDraws).Read(bytes, [&](const FilteredGame& game) {
    const size_t count =
        std::min(game.positions.size(), positions.size() - candidate.first_position);
    for (size_t i = 0; i < count; ++i) {
      positions[candidate.first_position + i] = data.Finish(game.positions[i], candidate.file);
    }
  });
}

}  // namespace

uint64_t HeldOutThreshold(const DataSet& data, double fraction, std::span<const double> weights) {
  if (fraction == 0) return 0;
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
  for (const size_t file : TrainedFiles(data, weights)) {
    WarnOfScatteredGames(data, file);
    for (const SampledGame& game : data.sample(file).games) {
      if (game.kept == 0) continue;
      lowest = std::min(lowest, game.hash);
      highest = std::max(highest, game.hash);
    }
  }
  if (lowest >= highest) return 0;
  return std::clamp(static_cast<uint64_t>(std::ldexp(fraction, 64)), lowest + 1, highest);
}

ValidationSet::ValidationSet(const DataSet& data, double fraction, size_t most_positions,
                             std::span<const double> weights) {
  const bool given = data.files() > data.training_files();
  if (!given) threshold_ = HeldOutThreshold(data, fraction, weights);
  if (!given && threshold_ == 0) {
    Log("No validation set: {}",
        fraction == 0 ? "--validation-fraction is 0" : "the data holds only one game");
    return;
  }
  std::vector<Candidate> games =
      given ? DistinctGames(data, ValidationFiles(data), UINT64_MAX)
            : DistinctGames(data, TrainedFiles(data, weights), threshold_ - 1);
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
