#pragma once

// Works out at which times each node must be computed, and which frames of other nodes it reads.

#include <map>
#include <string>
#include <vector>

#include "kaldi/network.h"

namespace hone::speech {

// Ascending times, by the place of their node in the network.
using NodeTimes = std::map<int, std::vector<int32_t>>;

// One leaf of a descriptor: some columns of a stage's input, taken from an earlier stage.
struct Term {
  // The place of that stage, or -1 for the constant `scale`.
  int source = -1;
  int source_col = 0;
  int col = 0;
  int cols = 0;
  float scale = 1;
  // Whether an earlier term has already written these columns.
  bool adds = false;
  // For each of the stage's frames, that of the source, or -1 for zeros.
  std::vector<int32_t> frames;
};

// A node that the wanted outputs need.
struct Stage {
  int node = 0;
  std::vector<int32_t> times;
  // A TdnnComponent's input has all its time offsets side by side.
  int input_cols = 0;
  std::vector<Term> terms;
};

// Each stage comes after its sources. Fails, naming `example`, if `inputs` lack something.
std::vector<Stage> TraceFrames(const kaldi::Network& network, const NodeTimes& inputs,
                               const NodeTimes& outputs, const std::string& example);

}  // namespace hone::speech
