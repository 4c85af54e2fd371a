#pragma once

// Prepared examples in memory, as tokens.

#include "commentary/chunk.h"
#include "commentary/positions.h"
#include "commentary/vocabulary.h"

namespace hone::commentary {

class Corpus {
 public:
  // Comments are cut to `max_length` tokens. Files that are in no part are for training.
  Corpus(const std::vector<DataFile>& files, const Vocabulary& vocabulary, int max_length);

  int64_t size(Part part) const { return std::ssize(entries_[part]); }
  // Its subject has the numbers of positions().
  Comment At(Part part, int64_t index) const;
  const Positions& positions() const { return positions_; }
  uint64_t fingerprint() const { return fingerprint_; }

  // Room for `count` comments drawn at random from either part, which less than one draw in 10^13
  // exceeds, and for any single comment. It is far less than `count` of the longest.
  int64_t TokensFor(int64_t count) const;
  // In tokens, over both parts.
  double mean_length() const;

 private:
  struct Entry {
    Subject subject;
    int32_t length;
    int64_t first_token;
  };

  void Add(Part part, const MovePlanes& move, std::span<const int32_t> tokens);

  Positions positions_;
  std::vector<Entry> entries_[kParts];
  std::vector<int32_t> tokens_;
  uint64_t fingerprint_ = 0;
};

}  // namespace hone::commentary
