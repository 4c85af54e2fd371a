#include "commentary/decoder.h"

#include <array>
#include <deque>

#include "commentary/logits.h"
#include "commentary/packer.h"
#include "commentary/stack.h"
#include "compute/cpu/tasks.h"
#include "compute/matrix_ops.h"

namespace hone::commentary {
namespace {

// Takes a slice through the whole decoder and back.
class Worker {
 public:
  Worker(const Blueprint& blueprint, const DecoderOptions& options)
      : stack_(blueprint), loss_(blueprint, options), dropout_(options.dropout) {}

  void Run(const Slice& slice, const Matrix& encodings, bool training, double* metrics,
           const Parameters* finishing) {
    stack_.Remember(slice, encodings);
    const Matrix outputs = stack_.Forward(slice, training ? dropout_ : 0);
    loss_.Add(slice, outputs, metrics, training ? stack_.OutputGradients(slice) : Matrix());
    if (training) stack_.Backward(slice, dropout_, finishing);
  }

 private:
  Stack stack_;
  TokenLoss loss_;
  float dropout_;
};

}  // namespace

void DecoderOptions::Register(OptionSet& options) {
  options.Add("dropout", &dropout, 0, 0.99,
              "Share that is dropped of the inputs, the attention weights, the feed-forward "
              "activations and each branch's output");
  RegisterLoss(options);
}

void DecoderOptions::RegisterLoss(OptionSet& options) {
  options.Add("label-smoothing", &label_smoothing, 0, 0.99,
              "Share of the target that is spread over the tokens other than the label");
}

struct Decoder::Parts {
  void Run(const Matrix& encodings, bool training, double* metrics) {
    weights.Renew();
    const std::vector<Slice>& slices = packer.slices();
    const size_t busy = std::min(workers.size(), slices.size());
    const auto work = [&](size_t worker, double* sums) {
      for (size_t index = worker; index < slices.size(); index += busy) {
        const bool is_last = busy == 1 && index + 1 == slices.size();
        workers[worker].Run(slices[index], encodings, training, sums,
                            is_last ? &parameters : nullptr);
      }
    };
    if (busy == 1) return work(0, metrics);

    // Only a CPU gets here, so the metrics are in the host's memory.
    std::vector<std::array<double, Metric::kCount>> sums(busy);
    cpu::RunTasks(busy, [&](int64_t worker) {
      if (training && worker > 0) own_gradients[worker - 1].Zero();
      work(worker, sums[worker].data());
    });
    for (size_t worker = 0; worker < busy; ++worker) {
      for (int metric = 0; metric < Metric::kCount; ++metric)
        metrics[metric] += sums[worker][metric];
      if (training && worker > 0)
        AddScaled(device, own_gradients[worker - 1], 1, weights.gradients());
    }
  }

  Device& device;
  const Parameters& parameters;
  DecoderWeights weights;
  Packer packer;
  // Of the workers after the first.
  std::vector<MatrixBuffer> own_gradients = {};
  std::deque<Worker> workers = {};
};

Decoder::Decoder(Device& device, const DecoderShape& shape, const Parameters& parameters,
                 const DecoderOptions& options, int most_comments, int64_t most_tokens)
    : parts_(new Parts{device,
                       parameters,
                       {device, shape, parameters},
                       {device, shape, options, most_comments, most_tokens}}) {
  const Slicing& slicing = parts_->packer.slicing();
  Matrix gradients = parts_->weights.gradients();
  for (int worker = 0; worker < slicing.workers; ++worker) {
    if (worker > 0 && gradients) {
      gradients = parts_->own_gradients.emplace_back(device, gradients.rows, gradients.cols);
    }
    parts_->workers.emplace_back(Blueprint{device, shape, parts_->weights, gradients,
                                           slicing.comments, slicing.rows, options.mean_length},
                                 options);
  }
}

Decoder::~Decoder() = default;

SentComments Decoder::Send(std::span<const Comment> comments, const Random& dropout,
                           int64_t first_index) {
  const int64_t tokens = parts_->packer.Send(comments, dropout, first_index);
  const uint64_t rows = parts_->packer.slicing().rounds_up ? parts_->packer.slices()[0].rows : 0;
  return {comments.size() << 32 | rows, tokens};
}

void Decoder::Step(const Matrix& encodings, double* metrics) {
  parts_->Run(encodings, true, metrics);
}

void Decoder::Evaluate(const Matrix& encodings, double* metrics) {
  parts_->Run(encodings, false, metrics);
}

}  // namespace hone::commentary
