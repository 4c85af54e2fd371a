#include "speech/compute_outputs.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/log.h"
#include "base/progress.h"
#include "base/threads.h"
#include "compute/cpu/map.h"
#include "speech/frozen_network.h"
#include "speech/model_tensors.h"
#include "speech/network.h"

namespace hone::speech {
namespace {

// Output frames in a batch. On a CPU, each thread's share of them stays in cache.
constexpr int kFramesPerThread = 2048;
constexpr int kGpuFrames = 16384;

std::vector<float> LogPriors(const kaldi::AcousticModel& model, const OutputOptions& options,
                             const std::string& source, int dim) {
  std::vector<float> logs(dim);
  if (!options.use_priors) return logs;
  if (std::ssize(model.priors) != dim) {
    Fail("{}: --use-priors needs a model with {} priors, found {}", source, dim,
         model.priors.size());
  }
  std::ranges::transform(model.priors, logs.begin(), [](float prior) { return std::log(prior); });
  return logs;
}

void WarnIfUntrained(const kaldi::Network& network, const std::string& source) {
  for (const kaldi::Component& component : network.components) {
    if (component.type != kaldi::ComponentType::kBatchNorm || component.count > 0) continue;
    return Warn("{}: batch norm {} has no statistics; the model is untrained", source,
                component.name);
  }
}

// Its sum is zero if all that it writes is finite.
struct ScoreOp {
  const float* raw;
  const float* log_priors;
  float scale;
  float* scores;

  template <class Lane>
  HONE_INLINE Lane At(int64_t /*row*/, int col) const {
    const Lane score = (Lane::Load(raw + col) - Lane::Load(log_priors + col)) * scale;
    score.Store(scores + col);
    return score * 0.0F;
  }
};

// Batches the chunks of several utterances, and writes each utterance once it is whole.
class Computer {
 public:
  Computer(Device& device, kaldi::AcousticModel model, const std::string& source,
           const OutputOptions& options, ArchiveWriter& writer)
      : device_(device),
        options_(options),
        writer_(writer),
        chunker_(model.network, options.chunks),
        frames_(chunker_.output_times().size()),
        dim_(model.network.nodes[model.network.FindNode(options.chunks.output)].dim),
        batch_size_(options.batch_size.value_or(
            1 + (device.is_gpu() ? kGpuFrames : kFramesPerThread * ThreadCount()) / frames_)),
        log_priors_(LogPriors(model, options, source, dim_)),
        frozen_(device, std::move(model.network)),
        network_(device, frozen_.description, frozen_.parameters) {
    WarnIfUntrained(frozen_.description, source);
  }

  void Add(const std::string& key, const DenseMatrix& features) {
    chunker_.Begin(key, features);
    const int rows = chunker_.OutputFrames(features.rows);
    Utterance& utterance = waiting_.emplace_back(Utterance{
        key, {rows, rows > 0 ? dim_ : 0, std::vector<float>(int64_t{rows} * dim_)}, rows});
    for (int first = 0; first < rows; first += frames_) {
      batch_.push_back(chunker_.Chunk(first));
      places_.push_back({&utterance, first, std::min(frames_, rows - first)});
      if (std::ssize(batch_) == batch_size_) Flush();
    }
  }

  void Flush() {
    if (!batch_.empty()) RunBatch();
    for (; !waiting_.empty() && waiting_.front().missing_rows == 0; waiting_.pop_front()) {
      writer_.WriteMatrix(waiting_.front().key, waiting_.front().output);
    }
  }

 private:
  struct Utterance {
    std::string key;
    DenseMatrix output;
    int missing_rows;
  };
  struct Place {
    Utterance* utterance;
    int first;
    int rows;
  };

  void RunBatch() {
    network_.Load(batch_, {{options_.chunks.output, chunker_.output_times()}}, Pass::kInference);
    network_.Forward();
    const Matrix output = network_.Output(0);
    const float* values = output.FloatRow(0);
    if (device_.is_gpu()) {
      downloaded_.resize(output.rows * dim_);
      device_.Download(downloaded_.data(), values, downloaded_.size() * sizeof(float));
      values = downloaded_.data();
    }
    ParallelFor(places_.size(), [&](int64_t sequence) {
      const Place& place = places_[sequence];
      for (int frame = 0; frame < place.rows; ++frame) {
        Finish(values + (frame * std::ssize(places_) + sequence) * dim_, *place.utterance,
               place.first + frame);
      }
    });
    for (const Place& place : places_) place.utterance->missing_rows -= place.rows;
    batch_.clear();
    places_.clear();
  }

  void Finish(const float* raw, Utterance& utterance, int frame) const {
    const std::span<float> row = utterance.output.Row(frame);
    const ScoreOp score = {raw, log_priors_.data(), options_.acoustic_scale, row.data()};
    float sum = 0;
    cpu::Vectorized([&]<class Lane>() { sum = cpu::VisitRow<Lane>(score, 0, 0, dim_); });
    if (sum != 0) Fail("{}: the output for frame {} is not finite", utterance.key, frame);
    if (!options_.apply_exp) return;
    for (float& value : row) value = std::exp(value);
  }

  Device& device_;
  const OutputOptions& options_;
  ArchiveWriter& writer_;
  UtteranceChunker chunker_;
  int frames_;
  int dim_;
  int batch_size_;
  std::vector<float> log_priors_;
  FrozenNetwork frozen_;
  Network network_;

  std::deque<Utterance> waiting_;
  kaldi::Minibatch batch_;
  std::vector<Place> places_;
  std::vector<float> downloaded_;
};

}  // namespace

void OutputOptions::Register(OptionSet& options) {
  options.Add("use-priors", &use_priors,
              "Subtract the logarithm of the model's priors, as a decoder needs");
  options.Add("acoustic-scale", &acoustic_scale, 0, 1e6, "Multiplies the output");
  options.Add("apply-exp", &apply_exp, "Write the exponential of the output");
  chunks.Register(options);
  options.Add("batch-size", &batch_size, 1, 1e6, "Chunks computed at once; chosen by the device");
}

OutputCounts ComputeOutputs(Device& device, const Model& model, const OutputOptions& options,
                            TableReader<DenseMatrix>& features, ArchiveWriter& writer) {
  Computer computer(device, FromTensors(model), model.source, options, writer);
  Progress progress("frames", 0);
  OutputCounts counts;
  while (features.Next()) {
    computer.Add(features.key(), features.value());
    ++counts.utterances;
    counts.frames += features.value().rows;
    progress.Update(counts.frames);
  }
  computer.Flush();
  return counts;
}

}  // namespace hone::speech
