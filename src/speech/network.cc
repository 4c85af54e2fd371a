#include "speech/network.h"

#include <algorithm>
#include <deque>

#include "base/hash.h"
#include "compute/matrix_ops.h"
#include "optim/saved_state.h"
#include "speech/minibatch_inputs.h"
#include "speech/model_tensors.h"
#include "speech/natural_gradient.h"
#include "speech/orthonormal.h"
#include "speech/plan_cache.h"
#include "speech/statistics.h"

namespace hone::speech {
namespace {

using kaldi::ComponentType;

// Kaldi constrains each matrix in a random quarter of the steps. These are the ones in which
// natural gradient refreshes, so that a GPU has only two kinds of step to capture.
constexpr int kConstraintPeriod = 4;
constexpr int kConstraintPhase = 2;
// An fp32 sum of a million steps rounds each further one by several percent, which can take a
// variance to 0. The jobs of Kaldi's recipes, which start afresh, are seldom longer than this.
constexpr int kHalvingPeriod = 4096;

std::unique_ptr<Layer> NewLayer(const LayerSetup& setup) {
  const kaldi::Component& component = setup.component;
  if (component.IsTrained() || component.type == ComponentType::kFixedAffine) {
    return NewAffineLayer(setup);
  }
  if (component.IsActivation()) return NewActivationLayer(setup);
  if (component.type == ComponentType::kBatchNorm) return NewBatchNormLayer(setup);
  if (component.type == ComponentType::kNormalize) return NewNormalizeLayer(setup);
  return NewScalingLayer(setup);
}

}  // namespace

class Network::State {
 public:
  State(Device& device, const kaldi::Network& description, Parameters& parameters,
        const NetworkOptions& options)
      : device_(device),
        description_(description),
        parameters_(parameters),
        options_(options),
        key_(device, 1),
        statistics_(device, description, parameters, options.batch_norm_decay),
        layers_(description.nodes.size()),
        plans_(device, description, options_, layers_) {
    for (int place = 0; place < std::ssize(layers_); ++place) {
      if (description.nodes[place].kind != kaldi::Node::Kind::kComponent) continue;
      const int component = description.nodes[place].component;
      layers_[place] = NewLayer(
          {.device = device,
           .component = description.components[component],
           .parameters = parameters,
           .scratch = scratch_,
           .new_statistics = options.store_statistics ? statistics_.Fresh(component) : Matrix(),
           .step = key_.device_data(),
           .node = place,
           .natural_gradient = options.natural_gradient,
           .shared =
               std::ranges::count(description.nodes, component, &kaldi::Node::component) > 1});
    }
    if (!options.orthonormal_constraint) return;
    for (const kaldi::Component& component : description.components) {
      const float scale = component.training.orthonormal_constraint;
      if (scale == 0) continue;
      constrained_.push_back(WeightsName(component));
      constraints_.emplace_back(device, parameters.Weights(constrained_.back()), scale);
    }
  }

  uint64_t Load(const kaldi::Minibatch& minibatch, const std::vector<WantedOutput>& outputs,
                Pass pass, int64_t first_sequence) {
    const MinibatchInputs inputs(description_, minibatch);
    current_ = &plans_.Find({inputs.Times(), outputs, pass}, "example " + minibatch.front().key);
    Upload(inputs);
    std::vector<uint64_t> shape = {current_->number, uint64_t(workspace_.sequences), growths_};
    if (pass == Pass::kTraining) BeginTrainingStep(shape);
    const bool learns = pass == Pass::kTraining;
    key_.SendOne({Random(options_.seed, "nnet3").Fork(learns).Fork(learns ? steps_ : trials_++),
                  static_cast<uint32_t>(first_sequence)});
    return HashBytes(shape.data(), shape.size() * sizeof(uint64_t));
  }

  // Returns what tells one Commit from another.
  uint64_t CountStep() {
    constrains_ = !constraints_.empty() && steps_ % kConstraintPeriod == kConstraintPhase;
    halves_statistics_ = steps_ > 0 && steps_ % kHalvingPeriod == 0;
    ++steps_;
    return (constrains_ ? 1 : 0) + (halves_statistics_ ? 2 : 0);
  }

  void Backward() const {
    int unfinished = std::ssize(description_.components);
    const auto finish_from = [&](int first) {
      while (unfinished > first) FinishGradient(description_.components[--unfinished]);
    };
    execution().Backward(workspace_, finish_from);
    finish_from(0);
  }

  void Pool(Exchange& exchange) const {
    if (options_.store_statistics) statistics_.Pool(exchange);
  }

  void Commit(const UpdateOutcome* outcome) {
    if (options_.store_statistics) statistics_.Commit(outcome, halves_statistics_);
    for (size_t place = 0; constrains_ && place < constraints_.size(); ++place) {
      if (parameters_.layout[constrained_[place]].rate != 0) constraints_[place].Apply(outcome);
    }
  }

  void Settle() { NaturalGradient::Settle(std::exchange(unsettled_, {})); }

  void List(SavedState& state) {
    state.Add("network-steps", &steps_);
    statistics_.List(state);
    for (size_t node = 0; node < layers_.size(); ++node) {
      if (NaturalGradient* preconditioner = PreconditionerOf(node)) {
        preconditioner->List(fmt::format("preconditioner-{}", node), state);
      }
    }
  }

  const Execution& execution() const { return current_->execution; }
  const Workspace& workspace() const { return workspace_; }
  int StepOf(int output) const { return current_->outputs[output]; }
  const Statistics& statistics() const { return statistics_; }

  int64_t steps() const { return steps_; }

 private:
  void FinishGradient(const kaldi::Component& component) const {
    if (!component.IsTrained()) return;
    const float factor = 2 * options_.l2_factor * component.training.l2 * workspace_.sequences;
    if (factor != 0) {
      for (const std::string& name : {WeightsName(component), BiasName(component)}) {
        const Matrix weights = parameters_.Weights(name);
        if (weights) AddScaled(device_, weights, factor, parameters_.Gradients(name));
      }
    }
    parameters_.FinishedFrom(WeightsName(component));
  }

  NaturalGradient* PreconditionerOf(int node) const {
    return layers_[node] ? layers_[node]->natural_gradient() : nullptr;
  }

  void Upload(const MinibatchInputs& inputs) {
    const int sequences = inputs.sequences();
    const int64_t input_floats = execution().input_floats() * sequences;
    const int64_t slot_floats = execution().slot_floats() * sequences;
    // With room to spare, so that slowly growing shapes seldom move the buffers.
    if (!feed_ || input_floats > feed_capacity_) {
      feed_capacity_ = 2 * input_floats + 1;
      feed_.emplace(device_, feed_capacity_);
      ++growths_;
    }
    if (slot_floats > std::ssize(slots_)) {
      const int64_t size = std::max<int64_t>(slot_floats, slots_.size() * 5 / 4);
      slots_ = {};
      slots_ = Buffer<float>(device_, size);
      ++growths_;
    }
    workspace_ = {sequences, feed_->device_data(), slots_.data()};

    float* const staged = feed_->Acquire().data();
    const std::vector<Step>& steps = execution().plan().steps;
    for (int place = 0; place < std::ssize(steps); ++place) {
      if (steps[place].feeding != Feeding::kUploaded) continue;
      inputs.Pack(steps[place].node, steps[place].times,
                  staged + execution().InputsBefore(place) * sequences);
    }
    feed_->Send(input_floats);
  }

  // Adds to `shape` what varies among the steps of one plan.
  void BeginTrainingStep(std::vector<uint64_t>& shape) {
    Settle();
    for (const Step& step : execution().plan().steps) {
      NaturalGradient* preconditioner = PreconditionerOf(step.node);
      const int64_t rows = int64_t{execution().LearningFrames(step)} * workspace_.sequences;
      if (preconditioner == nullptr || rows == 0) continue;
      shape.push_back(preconditioner->BeginStep(rows));
      unsettled_.push_back(preconditioner);
    }
    shape.push_back(CountStep());
  }

  Device& device_;
  const kaldi::Network& description_;
  Parameters& parameters_;
  NetworkOptions options_;
  Feed<StepKey> key_;
  Statistics statistics_;
  Buffer<float> scratch_;
  // By the place of their node.
  std::vector<std::unique_ptr<Layer>> layers_;
  std::deque<OrthonormalConstraint> constraints_;
  std::vector<std::string> constrained_;

  PlanCache plans_;
  std::optional<Feed<float>> feed_;
  int64_t feed_capacity_ = 0;
  Buffer<float> slots_;
  uint64_t growths_ = 0;

  const PlanCache::Compiled* current_ = nullptr;
  Workspace workspace_;
  std::vector<NaturalGradient*> unsettled_;
  bool constrains_ = false;
  bool halves_statistics_ = false;
  int64_t steps_ = 0;
  int64_t trials_ = 0;
};

Network::Network(Device& device, const kaldi::Network& description, Parameters& parameters,
                 const NetworkOptions& options)
    : state_(std::make_unique<State>(device, description, parameters, options)) {}

Network::~Network() = default;

uint64_t Network::Load(const kaldi::Minibatch& minibatch, const std::vector<WantedOutput>& outputs,
                       Pass pass, int64_t first_sequence) {
  return state_->Load(minibatch, outputs, pass, first_sequence);
}

uint64_t Network::LoadNothing() { return state_->CountStep(); }

int64_t Network::steps() const { return state_->steps(); }

int Network::sequences() const { return state_->workspace().sequences; }

void Network::Forward() { state_->execution().Forward(state_->workspace()); }

Matrix Network::Output(int output) const {
  return state_->execution().Output(state_->workspace(), state_->StepOf(output));
}

Matrix Network::OutputGradient(int output) const {
  return state_->execution().OutputGradient(state_->workspace(), state_->StepOf(output));
}

void Network::Backward() { state_->Backward(); }

void Network::Pool(Exchange& exchange) { state_->Pool(exchange); }

void Network::Commit(const UpdateOutcome* outcome) { state_->Commit(outcome); }

void Network::ZeroStatistics() { state_->statistics().Zero(); }

void Network::Settle() { state_->Settle(); }

void Network::List(SavedState& state) { state_->List(state); }

}  // namespace hone::speech
