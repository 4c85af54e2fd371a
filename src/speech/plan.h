#pragma once

// How the stages of one minibatch shape get their inputs, and where their matrices lie. A plan
// holds for any number of sequences.

#include <vector>

#include "base/function_ref.h"
#include "speech/frames.h"
#include "speech/layer.h"

namespace hone::speech {

enum class Feeding {
  // An input node, whose value is uploaded.
  kUploaded,
  // It takes over the matrices of its one source, which no other stage reads.
  kHandedOver,
  // Each term is a run of the source's rows, read where it lies.
  kViews,
  // Its terms are copied into one matrix.
  kGathered
};

// A matrix in the workspace, by the number of its slot.
inline constexpr int kNoSlot = -1;

// Matrices begin on cache lines.
inline int64_t PaddedFloats(int64_t count) { return (count + 15) / 16 * 16; }

struct Step : Stage {
  LayerTraits traits = {};
  int output_cols = 0;
  Feeding feeding = Feeding::kUploaded;
  // Whether the backward pass comes this far, and whether it goes on to a source.
  bool has_gradient = false;
  bool passes_gradient = false;
  // The components from this one on get no gradient from the steps before this.
  int finished_from = 0;

  int input = kNoSlot;
  int output = kNoSlot;
  int input_gradient = kNoSlot;
  int output_gradient = kNoSlot;
  // The sources whose gradients this step is the first to add to.
  std::vector<int> zeroes = {};
};

struct Plan {
  std::vector<Step> steps;
  // Where each slot begins, then where the last ends: floats for each sequence.
  std::vector<int64_t> slot_begin;
};

// `traits` describes the layer of a component node.
Plan MakePlan(const kaldi::Network& network, std::vector<Stage> stages, bool training,
              FunctionRef<LayerTraits(int node)> traits);

// Whether the term's frames are a run of its source's.
bool IsRun(const Term& term);

}  // namespace hone::speech
