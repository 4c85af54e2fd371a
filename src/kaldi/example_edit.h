#pragma once

// The changes that Kaldi's recipes make to examples as they copy them.

#include <optional>
#include <string>

#include "kaldi/example.h"

namespace hone::kaldi {

inline constexpr int kLargestFrameShift = 1'000'000;

// Adds `shift` to t, except in the input `ivector`. An output with a lattice moves by the nearest
// multiple of its step, so with one frame in three a shift of 1 or -1 moves only the inputs.
void ShiftFrames(Example& example, int shift);

// Cuts `output` of a plain example down to one frame, and `input` to a context around the output.
struct FrameSelection {
  std::optional<int> frame;
  // Negative to keep what there is.
  int left_context = -1;
  int right_context = -1;
};

// The first and the last t of `output`.
std::pair<int, int> OutputFramesOf(const Example& example);
// False if the example lacks the frame.
[[nodiscard]] bool SelectFrames(Example& example, const FrameSelection& selection);

// These act on the node `output`.
void ScaleOutput(Example& example, float weight);
void RenameOutput(Example& example, const std::string& name);

}  // namespace hone::kaldi
