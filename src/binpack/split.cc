#include "binpack/split.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <optional>

#include "base/hash.h"
#include "base/log.h"
#include "base/random.h"
#include "binpack/chunk_stream.h"
#include "binpack/game_decoder.h"
#include "binpack/viri_games.h"

namespace hone::binpack {
namespace {

constexpr int kMostThreads = 16;
constexpr size_t kMostOutputs = 500;
// For the open chunks of all outputs together. Their buffers may take twice as much.
constexpr size_t kOpenChunkBytes = 8 << 20;

struct Game {
  std::span<const uint8_t> bytes;
  unsigned entries;
  bool continued = false;  // The rest of the game before it.
};

// The games of a slice, with its first and last entry if it has any.
struct Games {
  std::vector<Game> list;
  std::optional<Entry> first;
  std::optional<Entry> last;
};

Games ListChains(const ChunkView& slice) {
  Games games;
  for (GameDecoder decoder(slice); !decoder.Done();) {
    if (!games.first) games.first = decoder.stem();
    const Chain game = decoder.SkipGame();
    games.list.push_back({game.bytes, game.entries});
    games.last = game.last;
  }
  return games;
}

Games ListViriGames(const ChunkView& slice) {
  Games games;
  std::vector<Entry> entries;
  for (size_t at = 0; at < slice.payload.size(); entries.clear()) {
    const ViriGame game = DecodeViriGame(slice, at, entries);
    games.list.push_back({slice.payload.subspan(at, game.bytes),
                          static_cast<unsigned>(entries.size()) + game.castlings_left_out});
    at += game.bytes;
    if (entries.empty()) continue;
    games.list.back().continued = games.last && CouldFollow(*games.last, entries.front());
    if (!games.first) games.first = entries.front();
    games.last = entries.back();
  }
  return games;
}

class Dealer {
 public:
  Dealer(const SplitOptions& options, uint64_t seed, Format format,
         std::span<const std::unique_ptr<Output>> outputs)
      : options_(options),
        format_(format),
        outputs_(outputs),
        draws_(seed, "split"),
        bounds_(options.fractions),
        parts_(outputs.size()) {
    if (bounds_.empty()) bounds_.assign(outputs.size(), 1);
    std::partial_sum(bounds_.begin(), bounds_.end(), bounds_.begin());
    for (const auto& output : outputs) {
      writers_.emplace_back(*output, format,
                            std::min(kUsualPayloadBytes, kOpenChunkBytes / outputs.size()));
    }
  }

  void Deal(const Game& game) {
    if (!game.continued) {
      current_ = Choose(game);
      ++parts_[current_].games;
    }
    parts_[current_].positions += game.entries;
    if (format_ == Format::kViri) return outputs_[current_]->Write(TextOf(game.bytes));
    writers_[current_].Write(game.bytes);
  }

  std::vector<SplitPart> Finish() {
    for (ChainFileWriter& writer : writers_) writer.Finish();
    return parts_;
  }

 private:
  size_t Choose(const Game& game) const {
    if (!options_.games.empty()) return NextIfReached(options_.games, parts_[current_].games);
    if (!options_.positions.empty()) {
      return NextIfReached(options_.positions, parts_[current_].positions);
    }
    const double draw =
        draws_.Fork(HashBytes(game.bytes.data(), game.bytes.size())).Uniform(0, bounds_.back());
    return std::upper_bound(bounds_.begin(), bounds_.end() - 1, draw) - bounds_.begin();
  }

  size_t NextIfReached(const std::vector<int64_t>& counts, int64_t count) const {
    return current_ + (current_ < counts.size() && count >= counts[current_] ? 1 : 0);
  }

  const SplitOptions& options_;
  Format format_;
  std::span<const std::unique_ptr<Output>> outputs_;
  Random draws_;
  std::vector<double> bounds_;
  std::deque<ChainFileWriter> writers_;
  std::vector<SplitPart> parts_;
  size_t current_ = 0;
};

template <class Number>
void CheckList(std::string_view option, const std::vector<Number>& values, size_t wanted,
               std::string_view meaning) {
  if (values.empty()) return;
  if (values.size() != wanted) {
    FailUsage("--{}: expected one value for {} ({}), found {}", option, meaning, wanted,
              values.size());
  }
  if (std::ranges::min(values) <= 0) {
    FailUsage("--{}: expected positive values, found {}", option, std::ranges::min(values));
  }
}

}  // namespace

void SplitOptions::Register(OptionSet& options) {
  options.Add(
      "fractions", &fractions,
      "Each output's share of the games, such as 98:1:1, drawn by their content and --seed. "
      "Default: equal shares");
  options.Add("games", &games,
              "Instead, cut the input in order: this many games for each output but the last");
  options.Add("positions", &positions, "The same by positions, each part ending with a whole game");
}

void SplitOptions::Check(size_t outputs) const {
  if (outputs > kMostOutputs)
    FailUsage("expected at most {} outputs, found {}", kMostOutputs, outputs);
  if (int{!fractions.empty()} + int{!games.empty()} + int{!positions.empty()} > 1) {
    FailUsage("give only one of --fractions, --games and --positions");
  }
  CheckList("fractions", fractions, outputs, "each output");
  CheckList("games", games, outputs - 1, "each output but the last");
  CheckList("positions", positions, outputs - 1, "each output but the last");
}

std::vector<SplitPart> SplitFile(const std::string& name, const SplitOptions& options,
                                 uint64_t seed, std::span<const std::unique_ptr<Output>> outputs) {
  ChunkStream stream(name);
  // Chains could not hold the castling of Chess960.
  if (stream.format() == Format::kViri) stream.StopEncoding();
  Dealer dealer(options, seed, stream.format(), outputs);
  std::optional<Entry> last_dealt;
  stream.ForEach(kMostThreads, [&](const ChunkView& slice, TakeTurn take_turn) {
    Games games = slice.format == Format::kViri ? ListViriGames(slice) : ListChains(slice);
    take_turn([&] {
      if (games.first && last_dealt)
        games.list[0].continued = CouldFollow(*last_dealt, *games.first);
      for (const Game& game : games.list) dealer.Deal(game);
      if (games.last) last_dealt = games.last;
    });
  });
  const std::vector<SplitPart> parts = dealer.Finish();
  SplitPart all;
  for (const SplitPart& part : parts)
    all = {all.games + part.games, all.positions + part.positions};
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].games > 0) continue;
    Fail("{} would be empty: {} has only {} games with {} positions", outputs[i]->name(),
         stream.input().name(), all.games, all.positions);
  }
  if (LooksShuffledByPosition(all.games, all.positions)) {
    Warn(
        "{}: its positions seem to be shuffled apart from their games, so a game may be in several "
        "outputs",
        stream.input().name());
  }
  return parts;
}

}  // namespace hone::binpack
