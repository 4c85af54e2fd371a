#include "speech/execution.h"

#include <algorithm>

#include "compute/map.h"
#include "speech/splice_kernels.h"

namespace hone::speech {
namespace {

// The rows and columns of its source's matrix that a term reads, if they are a run.
Matrix ViewOf(const Matrix& source, const Term& term, int sequences) {
  return source.Rows(int64_t{term.frames.front()} * sequences, std::ssize(term.frames) * sequences)
      .Cols(term.source_col, term.cols);
}

// The columns that a term reads, and of a run only its rows.
Matrix SplicedPart(const Matrix& source, const Term& term, int sequences) {
  return IsRun(term) ? ViewOf(source, term, sequences) : source.Cols(term.source_col, term.cols);
}

Extent ExtentOf(const Matrix& own, const Matrix& source) {
  return {own.rows, own.cols, own.aligned() && source.aligned()};
}

bool ReadsAFrameTwice(const Term& term) {
  int32_t last = -1;
  for (const int32_t frame : term.frames) {
    if (frame >= 0 && std::exchange(last, frame) >= frame) return true;
  }
  return false;
}

void ZeroRows(Device& device, const Matrix& matrix) {
  device.Zero(matrix.data, matrix.rows * matrix.cols * sizeof(float));
}

}  // namespace

Execution::Execution(Device& device, Plan plan, Pass pass, TimeRange gradient_times,
                     std::span<const std::unique_ptr<Layer>> layers)
    : device_(device),
      plan_(std::move(plan)),
      pass_(pass),
      gradient_times_(gradient_times),
      layers_(layers) {
  std::vector<int32_t> numbers;
  for (const Step& step : plan_.steps) {
    const bool uploaded = step.feeding == Feeding::kUploaded;
    inputs_before_.push_back(inputs_before_.back() +
                             (uploaded ? PaddedFloats(step.times.size() * step.output_cols) : 0));
    numbers.insert(numbers.end(), step.times.begin(), step.times.end());
    for (const Term& term : step.terms) {
      numbers.insert(numbers.end(), term.frames.begin(), term.frames.end());
    }
  }
  table_memory_ = Buffer<int32_t>(device, numbers);
  const int32_t* next = table_memory_.data();
  for (const Step& step : plan_.steps) {
    const auto take = [&] { return std::exchange(next, next + step.times.size()); };
    Tables& tables = tables_.emplace_back(Tables{take(), {}});
    for (const Term& term : step.terms) {
      const int32_t* frames = take();
      tables.frames.push_back(IsRun(term) ? nullptr : frames);
    }
  }
}

std::pair<int, int> Execution::GradientFrames(const Step& step) const {
  const auto first = std::ranges::lower_bound(step.times, gradient_times_.first);
  const auto end = std::upper_bound(first, step.times.end(), gradient_times_.last);
  return {first - step.times.begin(), end - step.times.begin()};
}

int Execution::LearningFrames(const Step& step) const {
  const auto [first, end] = GradientFrames(step);
  return step.traits.sees_cut_frames ? std::ssize(step.times) : end - first;
}

Matrix Execution::Slot(const Workspace& workspace, int slot, const Step& step, int cols) const {
  if (slot == kNoSlot) return {};
  return Matrix::Of(workspace.slots + plan_.slot_begin[slot] * workspace.sequences,
                    std::ssize(step.times) * workspace.sequences, cols);
}

Matrix Execution::Output(const Workspace& workspace, int step) const {
  const Step& own = plan_.steps[step];
  if (own.feeding != Feeding::kUploaded) return Slot(workspace, own.output, own, own.output_cols);
  return Matrix::Of(const_cast<float*>(workspace.inputs) + InputsBefore(step) * workspace.sequences,
                    std::ssize(own.times) * workspace.sequences, own.output_cols);
}

Matrix Execution::OutputGradient(const Workspace& workspace, int step) const {
  const Step& own = plan_.steps[step];
  return Slot(workspace, own.output_gradient, own, own.output_cols);
}

std::vector<Matrix> Execution::Inputs(const Workspace& workspace, const Step& step) const {
  if (step.feeding != Feeding::kViews) return {Slot(workspace, step.input, step, step.input_cols)};
  std::vector<Matrix> views;
  views.reserve(step.terms.size());
  for (const Term& term : step.terms) {
    views.push_back(ViewOf(Output(workspace, term.source), term, workspace.sequences));
  }
  return views;
}

std::vector<Matrix> Execution::InputGradients(const Workspace& workspace, const Step& step) const {
  if (step.feeding != Feeding::kViews) {
    return {Slot(workspace, step.input_gradient, step, step.input_cols)};
  }
  std::vector<Matrix> views;
  views.reserve(step.terms.size());
  for (const Term& term : step.terms) {
    const Matrix whole = OutputGradient(workspace, term.source);
    views.push_back(whole ? ViewOf(whole, term, workspace.sequences) : Matrix());
  }
  return views;
}

void Execution::Gather(const Workspace& workspace, int place) const {
  const Step& step = plan_.steps[place];
  const Matrix input = Inputs(workspace, step).front();
  for (size_t index = 0; index < step.terms.size(); ++index) {
    const Term& term = step.terms[index];
    const SplicedRows rows = {tables_[place].frames[index], uint32_t(workspace.sequences)};
    const Matrix own = input.Cols(term.col, term.cols);
    const Matrix source =
        term.source < 0 ? Matrix()
                        : SplicedPart(Output(workspace, term.source), term, workspace.sequences);
    Map(device_, ExtentOf(own, source), SpliceOp{rows, source, own, term.scale, term.adds});
  }
}

void Execution::Distribute(const Workspace& workspace, int place) const {
  const Step& step = plan_.steps[place];
  const Matrix gradient = InputGradients(workspace, step).front();
  for (size_t index = 0; index < step.terms.size(); ++index) {
    const Term& term = step.terms[index];
    if (term.source < 0 || !plan_.steps[term.source].has_gradient) continue;
    const SplicedRows rows = {tables_[place].frames[index], uint32_t(workspace.sequences)};
    const Matrix own = gradient.Cols(term.col, term.cols);
    const Matrix source =
        SplicedPart(OutputGradient(workspace, term.source), term, workspace.sequences);
    const SpliceBackwardOp add = {rows, source, own, term.scale};
    if (ReadsAFrameTwice(term)) {
      Scatter(device_, ExtentOf(own, source), add);
    } else {
      Map(device_, ExtentOf(own, source), add);
    }
  }
}

void Execution::Forward(const Workspace& workspace) const {
  for (int place = 0; place < std::ssize(plan_.steps); ++place) {
    const Step& step = plan_.steps[place];
    if (step.feeding == Feeding::kGathered) Gather(workspace, place);
    if (!layers_[step.node]) continue;
    const Layer* source = step.feeding == Feeding::kHandedOver
                              ? layers_[plan_.steps[step.terms.front().source].node].get()
                              : nullptr;
    const std::vector<Matrix> inputs = Inputs(workspace, step);
    layers_[step.node]->Forward({pass_, workspace.sequences, tables_[place].times, inputs,
                                 Output(workspace, place),
                                 source != nullptr ? source->OutputSums() : nullptr});
  }
}

const double* Execution::BackwardThrough(const Workspace& workspace, int place,
                                         const double* sums) const {
  const Step& step = plan_.steps[place];
  Layer* layer = layers_[step.node].get();
  std::vector<Matrix> inputs = Inputs(workspace, step);
  std::vector<Matrix> input_gradients = InputGradients(workspace, step);
  Matrix gradient = OutputGradient(workspace, place);
  // A layer that takes views adds to its input gradient.
  if (step.traits.takes_views && step.input_gradient != kNoSlot) {
    ZeroRows(device_, input_gradients.front());
  }

  const auto [first_frame, end_frame] = GradientFrames(step);
  const int64_t first = int64_t{first_frame} * workspace.sequences;
  const int64_t end = int64_t{end_frame} * workspace.sequences;
  if (end - first < gradient.rows) {
    sums = nullptr;
    ZeroRows(device_, gradient.Rows(0, first));
    ZeroRows(device_, gradient.Rows(end, gradient.rows - end));
    if (step.traits.takes_views && !step.traits.sees_cut_frames) {
      if (first == end) return nullptr;
      const auto cut = [&](Matrix& matrix) {
        if (matrix) matrix = matrix.Rows(first, end - first);
      };
      std::ranges::for_each(inputs, cut);
      std::ranges::for_each(input_gradients, cut);
      cut(gradient);
    }
  }
  if (layer == nullptr) return nullptr;
  layer->Backward({pass_, workspace.sequences, tables_[place].times, inputs,
                   Output(workspace, place), nullptr, gradient, input_gradients, sums});
  return layer->InputGradientSums();
}

void Execution::Backward(const Workspace& workspace, FunctionRef<void(int)> finish_from) const {
  std::vector<const double*> gradient_sums(plan_.steps.size());
  for (int place = std::ssize(plan_.steps) - 1; place >= 0; --place) {
    const Step& step = plan_.steps[place];
    if (!step.has_gradient) continue;
    for (const int source : step.zeroes) ZeroRows(device_, OutputGradient(workspace, source));
    const double* sums = BackwardThrough(workspace, place, gradient_sums[place]);
    if (step.feeding == Feeding::kHandedOver) gradient_sums[step.terms.front().source] = sums;
    if (step.feeding == Feeding::kGathered && step.passes_gradient) Distribute(workspace, place);
    finish_from(step.finished_from);
  }
}

}  // namespace hone::speech
