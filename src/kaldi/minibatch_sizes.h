#pragma once

#include <string_view>
#include <vector>

namespace hone::kaldi {

// The value of --minibatch-size: a set of sizes such as `64`, `32,16` or `1:64`, or a set for each
// length of example, such as `300=32,16/150=64,32`, of which the nearest applies.
class MinibatchSizes {
 public:
  // Every size is multiplied by `factor`.
  explicit MinibatchSizes(std::string_view text, int factor = 1);

  // The largest size up to `most` for examples of this length, or 0.
  int Largest(int length, int most) const;

 private:
  struct Range {
    int low;
    int high;
  };
  struct Rule {
    int length = 0;
    std::vector<Range> sizes;
  };

  std::vector<Rule> rules_;
};

}  // namespace hone::kaldi
