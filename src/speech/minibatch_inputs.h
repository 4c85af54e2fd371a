#pragma once

#include <map>
#include <span>

#include "kaldi/network.h"
#include "speech/frames.h"
#include "speech/grid.h"

namespace hone::speech {

// What a minibatch gives to the input nodes of a network. Both must outlive this.
class MinibatchInputs {
 public:
  // Fails, naming the example, if the inputs do not fit the network or each other.
  MinibatchInputs(const kaldi::Network& network, const kaldi::Minibatch& minibatch);

  int sequences() const { return sequences_each_ * minibatch_.size(); }
  NodeTimes Times() const;
  // Writes the rows of a Grid of those times, which the node must have.
  void Pack(int node, std::span<const int32_t> times, float* rows) const;

 private:
  struct Given {
    // Its place in Example::values.
    size_t place;
    Grid grid;
  };

  const kaldi::Minibatch& minibatch_;
  std::map<int, Given> given_;
  int sequences_each_ = 0;
};

}  // namespace hone::speech
