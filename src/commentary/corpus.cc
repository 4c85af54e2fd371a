#include "commentary/corpus.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/threads.h"
#include "commentary/tokens.h"
#include "io/input.h"

namespace hone::commentary {
namespace {

// A vocabulary that lacks more of the tokens than this was made for other text.
constexpr double kMostUnknown = 0.02;

}  // namespace

Corpus::Corpus(const std::vector<DataFile>& files, const Vocabulary& vocabulary, int max_length) {
  int64_t cut = 0;
  for (const DataFile& file : files) {
    Input input(file.name);
    if (!HoldsChunk(input)) {
      Fail("{}: expected a commentary chunk, found {}; commentary-prepare makes chunks of PGN",
           input.name(), Excerpt(input.Peek().substr(0, 20)));
    }
    for (Examples examples; ReadExamples(input, examples);) {
      std::vector<std::vector<int32_t>> tokens(examples.size());
      ParallelFor(examples.size(), [&](int64_t i) {
        tokens[i] = vocabulary.Encode(examples.comments[i], max_length);
      });
      for (int64_t i = 0; i < examples.size(); ++i) {
        Add(file.part.value_or(kTraining), examples.moves[i], tokens[i]);
        cut += std::ssize(tokens[i]) == max_length ? 1 : 0;
      }
    }
  }
  if (cut > 0) {
    Log("{} comments reach the model's --max-length of {} tokens, and end there", cut, max_length);
  }
  const int64_t unknown = std::ranges::count(tokens_, kUnknownToken);
  if (unknown > kMostUnknown * tokens_.size()) {
    Warn("{} of {} tokens are unknown to the model's vocabulary", unknown, tokens_.size());
  }
}

void Corpus::Add(Part part, const MovePlanes& move, std::span<const int32_t> tokens) {
  entries_[part].push_back(
      {positions_.Add(move), static_cast<int32_t>(tokens.size()), std::ssize(tokens_)});
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  fingerprint_ = HashBytes(&move, sizeof move, fingerprint_ + part);
  fingerprint_ = HashBytes(tokens.data(), tokens.size_bytes(), fingerprint_);
}

Comment Corpus::At(Part part, int64_t index) const {
  const Entry& entry = entries_[part][index];
  return {entry.subject, std::span(tokens_).subspan(entry.first_token, entry.length)};
}

double Corpus::mean_length() const {
  return static_cast<double>(tokens_.size()) / (size(kTraining) + size(kValidation));
}

int64_t Corpus::TokensFor(int64_t count) const {
  // Bernstein's inequality, at a chance of exp(-kSurprise).
  constexpr double kSurprise = 30;
  double most = 1;
  for (const std::vector<Entry>& entries : entries_) {
    if (entries.empty()) continue;
    const double longest = std::ranges::max(entries, {}, &Entry::length).length;
    double mean = 0;
    double variance = 0;
    for (const Entry& entry : entries) mean += entry.length;
    mean /= entries.size();
    for (const Entry& entry : entries)
      variance += std::pow(entry.length - mean, 2) / entries.size();
    const double margin = std::sqrt(2 * kSurprise * count * variance) + kSurprise * longest * 2 / 3;
    most = std::max(most, std::min(count * longest, count * mean + margin));
  }
  return static_cast<int64_t>(std::ceil(most));
}

}  // namespace hone::commentary
