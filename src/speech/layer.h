#pragma once

// What runs a component at one node of a network.

#include <memory>
#include <span>

#include "kaldi/component.h"
#include "optim/parameters.h"
#include "speech/pass.h"
#include "speech/step_key.h"

namespace hone::speech {

class NaturalGradient;

// The matrices of one run, all with the rows of one Grid.
struct Operands {
  Pass pass;
  int sequences;
  // The time of each frame, in device memory.
  const int32_t* times;
  // Side by side, these are the input. Unless the layer takes views, there is one, contiguous.
  std::span<const Matrix> inputs;
  // It may be the input itself, if the layer works in place.
  Matrix output;
  // The source's Layer::OutputSums, or null.
  const double* input_sums = nullptr;

  // These are for the backward pass. A layer that takes views adds to each input gradient that is
  // not empty. Any other assigns to its own, which may be the output gradient itself.
  Matrix output_gradient = {};
  std::span<const Matrix> input_gradients = {};
  // The reader's Layer::InputGradientSums, or null.
  const double* output_gradient_sums = nullptr;
};

// What a plan must know to give a layer its buffers.
struct LayerTraits {
  bool takes_views = false;
  bool in_place = true;
  // Forward leaves an input that is also the output as it is.
  bool changes_nothing = false;
  bool backward_reads_input = false;
  bool backward_reads_output = false;
  // It has weights whose gradient is wanted.
  bool learns = false;
  // Its natural gradient also sees the frames whose gradient is cut.
  bool sees_cut_frames = false;
};

class Layer {
 public:
  virtual ~Layer() = default;

  virtual LayerTraits Traits(Pass pass) const = 0;
  // These two only queue work.
  virtual void Forward(const Operands& operands) = 0;
  virtual void Backward(const Operands& operands) = 0;

  // Sums down the columns that the last call found on its way, which save the next layer a pass;
  // null if it found none. For the output: of the values, then of their squares.
  virtual const double* OutputSums() const { return nullptr; }
  virtual const double* InputGradientSums() const { return nullptr; }

  virtual NaturalGradient* natural_gradient() { return nullptr; }
};

// All of it must outlive the layer.
struct LayerSetup {
  Device& device;
  const kaldi::Component& component;
  Parameters& parameters;
  // For use within one call, on a CPU. The layers share it.
  Buffer<float>& scratch;
  // A training step adds its statistics here, in the rows of model_tensors.h. Empty if none are
  // kept.
  Matrix new_statistics;
  // In device memory; another in each step.
  const StepKey* step;
  int node;
  bool natural_gradient;
  // Other nodes use the component too.
  bool shared;

  bool InTestMode(Pass pass) const { return pass == Pass::kInference || component.test_mode; }
  bool Records(Pass pass) const { return pass == Pass::kTraining && new_statistics; }
};

std::unique_ptr<Layer> NewAffineLayer(const LayerSetup& setup);
std::unique_ptr<Layer> NewActivationLayer(const LayerSetup& setup);
std::unique_ptr<Layer> NewBatchNormLayer(const LayerSetup& setup);
std::unique_ptr<Layer> NewNormalizeLayer(const LayerSetup& setup);
// Dropout of all kinds, fixed scales and NoOp: whatever multiplies by numbers that it does not
// learn.
std::unique_ptr<Layer> NewScalingLayer(const LayerSetup& setup);

}  // namespace hone::speech
