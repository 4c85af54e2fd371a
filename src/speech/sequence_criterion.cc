#include "speech/sequence_criterion.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/error.h"
#include "base/hash.h"
#include "compute/buffer.h"
#include "compute/map.h"
#include "speech/lattice_kernels.h"
#include "speech/lattice_packer.h"

namespace hone::speech {
namespace {

// Widths for ForEachRow. A frame gets a warp, or a small part of a task; a sweep gets a block, or
// shares a task with the opposite sweep, which finds the arcs in the cache.
constexpr int kFrameWork = 256;
constexpr int kSweepWork = cpu::kElementsPerTask / 2;

std::vector<double> LogPriors(std::span<const float> priors, int pdf_count) {
  if (!priors.empty() && std::ssize(priors) != pdf_count) {
    Fail("expected a prior for each of the model's {} pdfs, found {}", pdf_count, priors.size());
  }
  std::vector<double> logs(pdf_count);
  for (size_t pdf = 0; pdf < priors.size(); ++pdf) {
    logs[pdf] = std::log(double{priors[pdf]});
    if (!std::isfinite(logs[pdf])) {
      Fail("expected a positive prior for pdf {} of the model, found {}", pdf, priors[pdf]);
    }
  }
  return logs;
}

// The device memory for minibatches up to some sizes.
struct Workspace {
  // All parts grow together and with room to spare, since each change voids the captured steps.
  struct Room {
    size_t bytes = 0;
    size_t sequences = 0;
    size_t rows = 0;
    size_t states = 0;
    size_t arcs = 0;

    Room With(const PackedSizes& sizes, double margin) const {
      const auto grown = [=](size_t present, size_t needed) {
        return std::max(present, static_cast<size_t>(margin * static_cast<double>(needed)));
      };
      return {grown(bytes, sizes.Bytes()), grown(sequences, sizes.sequences),
              grown(rows, sizes.rows()), grown(states, sizes.states), grown(arcs, sizes.arcs)};
    }
    bool operator==(const Room&) const = default;
  };

  Workspace(Device& device, const Room& room)
      : lattices(device, room.bytes),
        weights(device, room.arcs),
        before(device, room.states),
        after(device, room.states),
        frame_sums(device, room.rows),
        penalties(device, room.rows),
        xent_penalties(device, room.rows),
        sequence_sums(device, room.sequences * SequenceSums::kCount) {}

  static inline std::atomic<int64_t> made = 0;
  int64_t serial_number = ++made;
  Feed<std::byte> lattices;
  Buffer<ArcWeight> weights;
  Buffer<PathSum> before;
  Buffer<PathSum> after;
  Buffer<FrameSums> frame_sums;
  Buffer<float> penalties;
  Buffer<float> xent_penalties;
  Buffer<double> sequence_sums;
};

}  // namespace

class SequenceCriterion::State {
 public:
  State(Device& device, const kaldi::TransitionModel& transitions, std::span<const float> priors,
        const SequenceOptions& options)
      : device_(device),
        options_(options),
        pdf_count_(transitions.pdf_count()),
        packer_(transitions, options),
        log_priors_(device, LogPriors(priors, pdf_count_)) {}

  uint64_t Load(const kaldi::Minibatch& minibatch, int place, int width) {
    const PackedSizes sizes = packer_.Survey(minibatch, place);
    if (width != pdf_count_) {
      Fail("example {}: expected output '{}' to have a column for each of the {} pdfs, found {}",
           minibatch.front().key, minibatch.front().supervision[place].name, pdf_count_, width);
    }
    MakeRoom(sizes);
    packer_.Pack(work_->lattices.Acquire().data());
    work_->lattices.Send(sizes.Bytes());
    sizes_ = sizes;

    weighted_frames_ = 0;
    for (const kaldi::Example& example : minibatch) {
      const kaldi::Supervision& supervision = example.supervision[place];
      weighted_frames_ += double{supervision.weight} * supervision.sequences * supervision.frames;
    }
    const std::array<int64_t, 3> shape = {work_->serial_number, sizes.sequences, sizes.frames};
    return HashBytes(shape.data(), sizeof(shape));
  }

  double weighted_frames() const { return weighted_frames_; }

  void Run(const ScoredOutput& output, const ScoredOutput& xent, double* sums) {
    Penalize(output, options_.l2_regularize, work_->penalties);
    if (xent.values) Penalize(xent, 0, work_->xent_penalties);
    const LatticeStep step = StepOf(output, xent);
    ForEachRow(device_, {sizes_.rows(), kFrameWork}, WeighArcsOp{step});
    ForEachRow(device_, {int64_t{2} * sizes_.sequences, kSweepWork}, SumPathsOp{step});
    ForEachRow(device_, {sizes_.rows(), kFrameWork}, FrameGradientOp{step});
    ForEachRow(device_, {1, kSweepWork},
               SumObjectivesOp{step, work_->penalties.data(), work_->xent_penalties.data(),
                               work_->sequence_sums.data(), sums});
  }

 private:
  void MakeRoom(const PackedSizes& sizes) {
    if (work_ && room_.With(sizes, 1) == room_) return;
    room_ = room_.With(sizes, 1.5);
    work_.reset();
    work_ = std::make_unique<Workspace>(device_, room_);
  }

  void Penalize(const ScoredOutput& output, float l2, const Buffer<float>& penalties) {
    if (output.values.rows != sizes_.rows() || output.values.cols != pdf_count_) {
      Fail("expected an output of {} frames and {} pdfs, found {} and {}", sizes_.rows(),
           pdf_count_, output.values.rows, output.values.cols);
    }
    const PackedFrame* frames = PackedLattices::FramesOf(work_->lattices.device_data());
    const bool aligned = output.values.aligned() && output.gradient.aligned();
    SumRows(device_, {sizes_.rows(), pdf_count_, aligned}, OutputPenaltyOp{output, frames, l2},
            penalties.data());
  }

  LatticeStep StepOf(const ScoredOutput& output, const ScoredOutput& xent) const {
    const bool is_mmi = options_.criterion == Criterion::kMmi;
    return {.block = work_->lattices.device_data(),
            .output = output,
            .xent = xent,
            .log_priors = log_priors_.data(),
            .weights = work_->weights.data(),
            .before = work_->before.data(),
            .after = work_->after.data(),
            .frame_sums = work_->frame_sums.data(),
            .acoustic_scale = options_.acoustic_scale,
            .boost = is_mmi ? options_.boost : 0,
            .xent_factor = options_.xent_regularize,
            .is_mmi = is_mmi,
            .drop_frames = is_mmi && options_.drop_frames};
  }

  Device& device_;
  SequenceOptions options_;
  int pdf_count_;
  LatticePacker packer_;
  Buffer<double> log_priors_;
  Workspace::Room room_;
  std::unique_ptr<Workspace> work_;
  PackedSizes sizes_;
  double weighted_frames_ = 0;
};

SequenceCriterion::SequenceCriterion(Device& device, const kaldi::TransitionModel& transitions,
                                     std::span<const float> priors, const SequenceOptions& options)
    : state_(std::make_unique<State>(device, transitions, priors, options)) {}

SequenceCriterion::~SequenceCriterion() = default;

uint64_t SequenceCriterion::Load(const kaldi::Minibatch& minibatch, int place, int width) {
  return state_->Load(minibatch, place, width);
}

double SequenceCriterion::weighted_frames() const { return state_->weighted_frames(); }

void SequenceCriterion::Run(const ScoredOutput& output, const ScoredOutput& xent, double* sums) {
  state_->Run(output, xent, sums);
}

}  // namespace hone::speech
