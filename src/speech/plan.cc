#include "speech/plan.h"

#include <algorithm>
#include <ranges>

namespace hone::speech {
namespace {

using kaldi::Node;

// Narrower terms make poor products, so they are gathered into one.
constexpr int kNarrowestView = 48;

// Hands out slots, and hands out again those that nothing holds any more.
class Slots {
 public:
  int Take(int64_t size) {
    const auto unused = std::ranges::find(slots_, 0, &Slot::holders);
    Slot& slot = unused != slots_.end() ? *unused : slots_.emplace_back();
    slot = {.size = std::max(slot.size, PaddedFloats(size)), .holders = 1, .kept = false};
    return &slot - slots_.data();
  }
  int Hold(int slot) {
    if (slot != kNoSlot) ++slots_[slot].holders;
    return slot;
  }
  void Release(int slot) {
    if (slot != kNoSlot) --slots_[slot].holders;
  }
  // Its values must last to the end of the step.
  void Keep(int slot) {
    if (Hold(slot) != kNoSlot) slots_[slot].kept = true;
  }
  bool IsKept(int slot) const { return slots_[slot].kept; }

  std::vector<int64_t> Begins() const {
    std::vector<int64_t> begins = {0};
    for (const Slot& slot : slots_) begins.push_back(begins.back() + slot.size);
    return begins;
  }

 private:
  struct Slot {
    int64_t size = 0;
    int holders = 0;
    bool kept = false;
  };
  std::vector<Slot> slots_;
};

class Planner {
 public:
  Planner(const kaldi::Network& network, std::vector<Step>& steps)
      : network_(network), steps_(steps), readers_(steps.size()) {
    for (const Step& step : steps) {
      for (const int source : SourcesOf(step)) ++readers_[source];
    }
  }

  std::vector<int64_t> Place(bool training) {
    for (Step& step : steps_) step.feeding = FeedingOf(step);
    for (Step& step : steps_) {
      for (const int source : SourcesOf(step)) step.passes_gradient |= steps_[source].has_gradient;
      step.has_gradient = training && (step.passes_gradient || step.traits.learns);
      if (step.feeding != Feeding::kUploaded) PlaceValues(step);
    }
    for (Step& step : steps_) {
      if (training && IsOutput(step)) step.output_gradient = slots_.Take(OutputSize(step));
    }
    for (Step& step : std::views::reverse(steps_)) {
      if (step.passes_gradient) PlaceGradients(step);
      slots_.Release(step.output_gradient);
    }
    return slots_.Begins();
  }

 private:
  static std::vector<int> SourcesOf(const Step& step) {
    std::vector<int> sources;
    for (const Term& term : step.terms) {
      if (term.source >= 0) sources.push_back(term.source);
    }
    return sources;
  }
  static int64_t InputSize(const Step& step) { return std::ssize(step.times) * step.input_cols; }
  static int64_t OutputSize(const Step& step) { return std::ssize(step.times) * step.output_cols; }
  bool IsOutput(const Step& step) const {
    return network_.nodes[step.node].kind == Node::Kind::kOutput;
  }

  Feeding FeedingOf(const Step& step) const {
    if (step.terms.empty()) return Feeding::kUploaded;
    const bool plain = std::ranges::all_of(step.terms, [&](const Term& term) {
      return IsRun(term) && term.scale == 1 && !term.adds &&
             (step.terms.size() == 1 || term.cols >= kNarrowestView);
    });
    if (!plain) return Feeding::kGathered;
    if (step.traits.takes_views) return Feeding::kViews;
    const int place = step.terms.front().source;
    const Step& source = steps_[place];
    const bool whole = step.terms.size() == 1 && source.times.size() == step.times.size() &&
                       source.output_cols == step.input_cols;
    return whole && readers_[place] == 1 && source.feeding != Feeding::kUploaded
               ? Feeding::kHandedOver
               : Feeding::kGathered;
  }

  // A step's output is held once for each term that has yet to read it.
  void PlaceValues(Step& step) {
    const std::vector<int> sources = SourcesOf(step);
    if (step.feeding == Feeding::kGathered) step.input = slots_.Take(InputSize(step));
    if (step.feeding == Feeding::kHandedOver) step.input = slots_.Hold(steps_[sources[0]].output);
    const bool in_place =
        step.traits.in_place && (step.traits.changes_nothing || !slots_.IsKept(step.input));
    step.output = in_place ? slots_.Hold(step.input) : slots_.Take(OutputSize(step));

    if (IsOutput(step) || (step.has_gradient && step.traits.backward_reads_output)) {
      slots_.Keep(step.output);
    }
    const bool keeps_input = step.has_gradient && step.traits.backward_reads_input;
    if (keeps_input) slots_.Keep(step.input);
    for (const int source : sources) {
      if (keeps_input && step.feeding == Feeding::kViews) slots_.Keep(steps_[source].output);
      slots_.Release(steps_[source].output);
    }
    for (int reader = 0; reader < readers_[&step - steps_.data()]; ++reader) {
      slots_.Hold(step.output);
    }
    slots_.Release(step.output);
    slots_.Release(step.input);
  }

  void PlaceGradients(Step& step) {
    if (step.feeding != Feeding::kViews) {
      step.input_gradient =
          step.traits.in_place ? slots_.Hold(step.output_gradient) : slots_.Take(InputSize(step));
    }
    for (const int place : SourcesOf(step)) {
      Step& source = steps_[place];
      if (!source.has_gradient || source.output_gradient != kNoSlot) continue;
      if (step.feeding == Feeding::kHandedOver) {
        source.output_gradient = slots_.Hold(step.input_gradient);
      } else {
        source.output_gradient = slots_.Take(OutputSize(source));
        step.zeroes.push_back(place);
      }
    }
    slots_.Release(step.input_gradient);
  }

  const kaldi::Network& network_;
  std::vector<Step>& steps_;
  std::vector<int> readers_;
  Slots slots_;
};

}  // namespace

bool IsRun(const Term& term) {
  const auto breaks = [](int32_t frame, int32_t next) { return next != frame + 1; };
  return term.source >= 0 && term.frames.front() >= 0 &&
         std::ranges::adjacent_find(term.frames, breaks) == term.frames.end();
}

Plan MakePlan(const kaldi::Network& network, std::vector<Stage> stages, bool training,
              FunctionRef<LayerTraits(int node)> traits) {
  Plan plan;
  for (int finished_from = 0; Stage & stage : stages) {
    const Node& node = network.nodes[stage.node];
    Step& step = plan.steps.emplace_back(Step{std::move(stage)});
    step.output_cols = node.dim;
    step.traits = node.kind == Node::Kind::kComponent ? traits(step.node)
                                                      : LayerTraits{.changes_nothing = true};
    step.finished_from = finished_from;
    if (step.traits.learns) finished_from = std::max(finished_from, node.component + 1);
  }
  plan.slot_begin = Planner(network, plan.steps).Place(training);
  return plan;
}

}  // namespace hone::speech
