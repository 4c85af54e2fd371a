#include "binpack/validation_set.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "base/hash.h"
#include "base/log.h"
#include "base/threads.h"
#include "binpack/format.h"

namespace hone::binpack {
namespace {

struct Candidate {
  SampledGame game;
  size_t file;
  const FilteredChain* chains;
  size_t first_position = 0;
};

std::vector<size_t> HeldOutFiles(const DataSet& data, std::span<const double> weights) {
  std::vector<size_t> files;
  for (size_t file = 0; file < data.training_files(); ++file) {
    if ((weights.empty() || weights[file] > 0) && data.CanHoldOutFrom(file)) files.push_back(file);
  }
  return files;
}

std::vector<size_t> ValidationFiles(const DataSet& data) {
  std::vector<size_t> files(data.files() - data.training_files());
  std::iota(files.begin(), files.end(), data.training_files());
  return files;
}

void WarnOfScatteredGames(const DataSet& data, size_t file) {
  const FileSample& sample = data.sample(file);
  if (!data.CanHoldOutFrom(file)) {
    Warn(
        "{}: nothing is held out of it, because its positions seem to be shuffled apart from their "
        "games; give --validation-data, or --validation-fraction to validate on positions of games "
        "that are trained on",
        data.file(file).name());
  } else if (sample.LooksShuffledByPosition() || sample.LooksShuffledByChain()) {
    Warn(
        "{}: most of its games are probably parts of games, as after a shuffle by chain or by "
        "position. Other parts of the held-out games are then trained on, which flatters the loss "
        "on them; use the unshuffled file, or separate validation data",
        data.file(file).name());
  }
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

// Neighbours in the file are read together.
void ReadGames(const DataFile& file, const Filter& filter, std::span<const SampledGame> games,
               FunctionRef<void(const FilteredGame&)> visit) {
  GameReader reader(filter, kFixedDraws);
  std::vector<uint8_t> buffer;
  for (size_t i = 0; i < games.size();) {
    const uint64_t begin = games[i].offset;
    uint64_t end = begin;
    while (i < games.size() && games[i].offset == end && end - begin < kUsualPayloadBytes)
      end += games[i++].bytes;
    reader.Read(file.ReadBytes(begin, end - begin, buffer), visit);
  }
}

void DecodeGame(const DataSet& data, const Candidate& candidate,
                std::span<TrainingPosition> positions) {
  ReadGames(data.file(candidate.file), data.filter(candidate.file), {&candidate.game, 1},
            [&](const FilteredGame& game) {
              const size_t count =
                  std::min(game.positions.size(), positions.size() - candidate.first_position);
              for (size_t i = 0; i < count; ++i) {
                positions[candidate.first_position + i] =
                    data.Finish(game.positions[i], candidate.file);
              }
            });
}

// Whether a copy of a validation game could have other bytes.
bool HasUnlikeCopies(const DataSet& data) {
  for (size_t file = 0; file < data.files(); ++file) {
    if (data.file(file).format() != Format::kBinpack) return data.files() > 1;
  }
  return false;
}

// All of them, since a filter keeps other entries of a copy.
void RememberEntries(const DataSet& data, std::span<const Candidate> games,
                     std::optional<SeenPositions>& entries) {
  const Filter none((FilterRules()));
  std::vector<uint64_t> hashes;
  for (const Candidate& candidate : games) {
    ReadGames(data.file(candidate.file), none, {&candidate.game, 1}, [&](const FilteredGame& game) {
      std::ranges::transform(game.positions, std::back_inserter(hashes), HashEntry);
    });
  }
  entries.emplace(2 * sizeof(uint64_t) * hashes.size()).ZeroRepeats(hashes);
}

}  // namespace

uint64_t HashEntry(const TrainingPosition& position) {
  return std::max<uint64_t>(1, HashBytes(&position, sizeof position));
}

uint64_t HeldOutThreshold(const DataSet& data, double fraction, std::span<const double> weights) {
  if (fraction == 0) return 0;
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
  for (size_t file = 0; file < data.training_files(); ++file) {
    if (weights.empty() || weights[file] > 0) WarnOfScatteredGames(data, file);
  }
  for (const size_t file : HeldOutFiles(data, weights)) {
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
                             std::span<const double> weights)
    : data_(data) {
  const bool given = data.files() > data.training_files();
  if (!given) threshold_ = HeldOutThreshold(data, fraction, weights);
  if (!given && threshold_ == 0) {
    Log("No validation set: {}",
        fraction == 0 ? "--validation-fraction is 0" : "the data holds fewer than two whole games");
    return;
  }
  std::vector<Candidate> games =
      given ? DistinctGames(data, ValidationFiles(data), UINT64_MAX)
            : DistinctGames(data, HeldOutFiles(data, weights), threshold_ - 1);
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
  if (HasUnlikeCopies(data)) RememberEntries(data, std::span(games).first(taken), entries_);
  Log("Validating on {} positions from {} games {}", positions_.size(), taken,
      given ? "of --validation-data"
            : fmt::format("held out of training; {:.2g}% of all games are held out",
                          std::ldexp(100.0 * threshold_, -64)));
}

double ValidationSet::TrainingPositions(size_t file) const {
  const FileSample& sample = data_.sample(file);
  uint64_t positions = 0;
  if (entries_) {
    ReadGames(data_.file(file), data_.filter(file), sample.games, [&](const FilteredGame& game) {
      ForEachTrained(file, game, [&](const TrainingPosition&) { ++positions; });
    });
    return positions / sample.coverage;
  }
  std::span<const FilteredChain> chains = sample.chains;
  for (const SampledGame& game : sample.games) {
    for (const FilteredChain& chain : chains.first(game.chains)) {
      if (!HoldsOutGame(file, game.hash) && !chains_.contains(chain.hash)) positions += chain.kept;
    }
    chains = chains.subspan(game.chains);
  }
  return positions / sample.coverage;
}

}  // namespace hone::binpack
