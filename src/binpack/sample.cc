#include "binpack/sample.h"

#include <algorithm>
#include <cmath>

#include "base/threads.h"
#include "binpack/game_decoder.h"

namespace hone::binpack {
namespace {

// Enough for a rough keep rate and score scale, however many files there are.
constexpr double kLeastBytesPerFile = 64 << 10;
// Nearly every whole game holds this ply: an opening book ends before it, and the game after it.
constexpr int kMiddleGamePly = 32;

// The games that start in the first `share` of a segment.
struct Probe {
  size_t file;
  size_t segment;
  double share;
};

std::vector<Probe> PlanProbes(std::span<const std::unique_ptr<DataFile>> files, double bytes) {
  double total = 0;
  for (const auto& file : files) total += file->bytes();
  std::vector<Probe> probes;
  for (size_t i = 0; i < files.size(); ++i) {
    const DataFile& file = *files[i];
    const double coverage =
        std::min(1.0, std::max(bytes / total, kLeastBytesPerFile / file.bytes()));
    const double wanted = coverage * file.segments();
    const size_t count = std::min(file.segments(), std::max<size_t>(2, std::ceil(wanted)));
    for (size_t probe = 0; probe < count; ++probe) {
      probes.push_back({i, (2 * probe + 1) * file.segments() / (2 * count), wanted / count});
    }
  }
  return probes;
}

FileSample ReadProbe(const DataFile& file, const Probe& probe, const FormatFilters& filters) {
  FileSample sample;
  GameReader reader(filters.For(file.format()), kFixedDraws, /*explain_all=*/probe.share == 1);
  const auto add_game = [&](const FilteredGame& game) {
    sample.games.push_back({game.hash, game.offset, game.bytes,
                            static_cast<uint32_t>(game.positions.size()),
                            static_cast<uint32_t>(game.chains.size())});
    const bool has_plies = game.last_ply > 1;
    sample.partial_games +=
        has_plies && (game.first_ply > kMiddleGamePly || game.last_ply < kMiddleGamePly);
    sample.chains.insert(sample.chains.end(), game.chains.begin(), game.chains.end());
    for (const TrainingPosition& position : game.positions) {
      ++sample.pieces[position.PieceCount()];
      sample.scores.Add(static_cast<int>(position.score), position.result);
    }
  };
  const uint64_t size = file.SegmentBytes(probe.segment);
  uint64_t begin = 0;
  file.ReadSegment(probe.segment, [&](const ChunkView& chunk) {
    if (begin == 0) begin = chunk.offset;
    const auto wanted = static_cast<uint64_t>(std::ceil(probe.share * size));
    reader.Read(chunk, add_game, probe.share < 1 ? begin + wanted : UINT64_MAX);
  });
  const bool whole = probe.share == 1 || sample.games.empty();
  const uint64_t read =
      whole ? size : sample.games.back().offset + sample.games.back().bytes - begin;
  sample.coverage = static_cast<double>(read) / file.bytes();
  sample.verdicts = reader.verdicts();
  return sample;
}

}  // namespace

FileSample& FileSample::operator+=(const FileSample& other) {
  coverage += other.coverage;
  verdicts += other.verdicts;
  games.insert(games.end(), other.games.begin(), other.games.end());
  partial_games += other.partial_games;
  chains.insert(chains.end(), other.chains.begin(), other.chains.end());
  for (size_t count = 0; count < pieces.size(); ++count) pieces[count] += other.pieces[count];
  scores += other.scores;
  return *this;
}

bool FileSample::LooksShuffledByPosition() const {
  return binpack::LooksShuffledByPosition(games.size(), verdicts.Total());
}

bool FileSample::LooksShuffledByChain() const {
  return games.size() >= kFewestGamesToJudge && 2 * partial_games >= games.size();
}

std::vector<FileSample> SampleFiles(std::span<const std::unique_ptr<DataFile>> files,
                                    const FormatFilters& filters, uint64_t bytes) {
  const std::vector<Probe> probes = PlanProbes(files, bytes);
  std::vector<FileSample> parts(probes.size());
  ParallelFor(std::ssize(probes),
              [&](int64_t i) { parts[i] = ReadProbe(*files[probes[i].file], probes[i], filters); });
  std::vector<FileSample> samples(files.size());
  for (size_t i = 0; i < probes.size(); ++i) samples[probes[i].file] += parts[i];
  return samples;
}

}  // namespace hone::binpack
