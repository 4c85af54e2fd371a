#pragma once

// The work of egs-copy, egs-shuffle and egs-merge. `in` is an rspecifier or the name of an archive,
// and `out` a wspecifier. Each logs what it did, and fails if it has nothing to write.

#include <optional>
#include <string>
#include <vector>

#include "base/options.h"

namespace hone::kaldi {

struct CopyOptions {
  bool random = false;
  std::optional<int64_t> srand;
  int frame_shift = 0;
  std::string frame;
  int left_context = -1;
  int right_context = -1;
  std::string weights;
  std::string outputs;

  void Register(OptionSet& options);
};

struct ShuffleOptions {
  int buffer_size = 0;
  std::optional<int64_t> srand;

  void Register(OptionSet& options);
};

struct MergeOptions {
  std::optional<std::string> minibatch_size;
  bool compress = false;
  bool discard_partial_minibatches = false;
  std::optional<bool> measure_output_frames;

  void Register(OptionSet& options);
};

void CopyExamples(const std::string& in, const std::vector<std::string>& outs,
                  const CopyOptions& options, uint64_t seed);
void ShuffleExamples(const std::string& in, const std::string& out, const ShuffleOptions& options,
                     uint64_t seed);
void MergeExamples(const std::string& in, const std::string& out, const MergeOptions& options);

}  // namespace hone::kaldi
