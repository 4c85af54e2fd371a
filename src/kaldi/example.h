#pragma once

// nnet3's training examples, plain ("egs") and discriminative ("degs").

#include <span>
#include <string>
#include <vector>

#include "io/kaldi_matrix.h"
#include "kaldi/lattice.h"

namespace hone::kaldi {

// The label of a row: sequence, frame, and a spare that speech models leave at 0.
struct Index {
  int32_t n = 0;
  int32_t t = 0;
  int32_t x = 0;

  bool operator==(const Index&) const = default;
};

// An input, or the targets of a plain example; the model's node of that name tells which.
struct NodeValues {
  std::string name;
  std::vector<Index> indexes;
  // One row for each index.
  AnyMatrix matrix;

  bool operator==(const NodeValues&) const = default;
};

// Frame f of sequence s has place f * sequences + s among the indexes and the derivative weights,
// and time s * frames + f in the alignment and the lattice.
struct Supervision {
  std::string name;
  std::vector<Index> indexes;
  float weight = 1;
  int32_t sequences = 0;
  int32_t frames = 0;
  std::vector<int32_t> alignment;
  // In topological order, starting from state 0.
  Lattice lattice;
  // May be empty.
  std::vector<float> derivative_weights;

  bool operator==(const Supervision&) const = default;
};

// Reading one checks that its sizes agree as said above.
struct Example {
  std::string key;
  std::vector<NodeValues> values;
  // Empty in a plain example.
  std::vector<Supervision> supervision;

  bool operator==(const Example&) const = default;
};

// Examples with the same names and indexes, or one merged example. The sequences of each follow
// those of the one before.
using Minibatch = std::vector<Example>;

// For messages: one key and the number of others. The key is that of the first example with a value
// that is not finite, if there is one.
std::string NameOf(const Minibatch& minibatch);

int32_t SequencesOf(const Example& example);
int64_t SequencesOf(std::span<const Example> examples);
// The distance in t from one of its frames to the next.
int32_t FrameStepOf(const Supervision& output);

std::string MergedKey(int64_t number, int64_t examples);
// Whether it has several sequences, or one and the key that merging gives it, `merged-N-1`.
bool IsMerged(const Example& example);

// Of its key and all that it holds.
uint64_t HashOf(const Example& example);

// Fails unless its sizes agree, and every path through a lattice has the right length.
void CheckExample(const Example& example);

// Of either kind. Writing begins with the binary mark.
Example ReadExample(KaldiReader& reader);
void WriteExample(KaldiWriter& writer, const Example& example);

}  // namespace hone::kaldi
