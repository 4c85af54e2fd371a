#include "speech/validation_set.h"

#include <algorithm>

namespace hone::speech {

void ValidationSet::Read(kaldi::ExampleShares source, Ranks& ranks, int64_t most, bool to_the_end) {
  uint64_t own_hash = 0;
  for (kaldi::Minibatch share; (to_the_end || size() < most) && source.Next(share);) {
    for (const kaldi::Example& example : share) own_hash += kaldi::HashOf(example);
    if (size() >= most) continue;
    for (kaldi::Minibatch& minibatch : kaldi::GatherShares(ranks, std::exchange(share, {}))) {
      if (minibatch.empty()) continue;
      ends_.push_back(size() + kaldi::SequencesOf(minibatch));
      minibatches_.push_back(std::move(minibatch));
    }
  }
  for (const std::string& hash : ranks.Gather(std::to_string(own_hash))) hash_ += std::stoull(hash);
}

Evaluation ValidationSet::Score(Scorer& scorer, Pass pass, Share range) const {
  for (size_t at = 0; at < minibatches_.size(); ++at) {
    const int64_t begin = ends_[at];
    const int64_t end = ends_[at + 1];
    const double overlap = std::min(end, range.end()) - std::max(begin, range.first);
    if (overlap > 0) scorer.Add(minibatches_[at], pass, overlap / (end - begin));
  }
  return scorer.Finish().Means();
}

}  // namespace hone::speech
