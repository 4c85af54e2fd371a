#pragma once

// Cuts whole utterances into examples of one shape, with their context and i-vectors.

#include <optional>
#include <string>

#include "io/table_reader.h"
#include "kaldi/example.h"
#include "kaldi/network.h"

namespace hone {
class OptionSet;
}

namespace hone::speech {

struct ChunkOptions {
  void Register(OptionSet& options);
  // Refuses what would not act.
  void Finish(const OptionSet& options) const;

  std::string output = "output";
  int subsampling = 1;
  std::optional<int> frames_per_chunk;
  std::string ivectors;
  std::string utt2spk;
  std::string online_ivectors;
  int ivector_period = 0;
};

class UtteranceChunker {
 public:
  UtteranceChunker(const kaldi::Network& network, const ChunkOptions& options);

  // The times of a chunk's output frames. Those of an utterance's last may run past its end.
  const std::vector<int32_t>& output_times() const { return output_times_; }
  int OutputFrames(int input_frames) const;

  // Fails, naming the key, unless the features fit the model. They must outlive the calls of Chunk.
  void Begin(const std::string& key, const DenseMatrix& features);
  // The chunk whose first output is that frame of the utterance's output.
  kaldi::Example Chunk(int first_output) const;

 private:
  void FindIvectors();
  DenseMatrix IvectorAt(int frame) const;

  ChunkOptions options_;
  int feature_dim_;
  std::vector<int32_t> output_times_;
  std::vector<kaldi::Index> input_indexes_;
  std::optional<TableLookup<std::string>> speakers_;
  std::optional<TableLookup<std::vector<float>>> ivectors_;
  std::optional<TableLookup<DenseMatrix>> online_ivectors_;

  std::string key_;
  const DenseMatrix* features_ = nullptr;
  DenseMatrix own_ivectors_;
};

}  // namespace hone::speech
