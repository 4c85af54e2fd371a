#pragma once

#include "compute/device.h"
#include "io/archive_writer.h"
#include "nnet/model.h"
#include "speech/utterance_chunks.h"

namespace hone::speech {

struct OutputOptions {
  void Register(OptionSet& options);

  ChunkOptions chunks;
  bool use_priors = false;
  float acoustic_scale = 1;
  bool apply_exp = false;
  std::optional<int> batch_size;
};

struct OutputCounts {
  int64_t utterances = 0;
  int64_t frames = 0;
};

// Writes a network's output for each utterance of `features`, in their order.
OutputCounts ComputeOutputs(Device& device, const Model& model, const OutputOptions& options,
                            TableReader<DenseMatrix>& features, ArchiveWriter& writer);

}  // namespace hone::speech
