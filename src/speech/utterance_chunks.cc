#include "speech/utterance_chunks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/options.h"
#include "base/round_up.h"

namespace hone::speech {
namespace {

// Kaldi's, which decides the i-vector that each frame gets.
constexpr int kChunkWithOnlineIvectors = 50;
constexpr int kShortestChunk = 64;
constexpr int kChunkPerContext = 4;
constexpr int kLongestChunk = 100'000;
// Online i-vectors may end this many frames before the features do.
constexpr int kIvectorShortfall = 50;

// The shift in time after which all of a descriptor's choices repeat.
int64_t PeriodOf(const kaldi::Descriptor& descriptor) {
  using Kind = kaldi::Descriptor::Kind;
  int64_t period = descriptor.kind == Kind::kRound    ? descriptor.number
                   : descriptor.kind == Kind::kSwitch ? std::ssize(descriptor.parts)
                                                      : 1;
  for (const kaldi::Descriptor& part : descriptor.parts) {
    period = std::min<int64_t>(std::lcm(period, PeriodOf(part)), kLongestChunk + 1);
  }
  return period;
}

int ChunkFrames(const kaldi::Network& network, const ChunkOptions& options, int context) {
  int64_t period = options.subsampling;
  for (const kaldi::Node& node : network.nodes) {
    period = std::lcm(period, PeriodOf(node.input));
    if (period > kLongestChunk) Fail("the model repeats only after over {} frames", kLongestChunk);
  }
  const int wanted = options.frames_per_chunk.value_or(
      options.online_ivectors.empty() ? std::max(kShortestChunk, kChunkPerContext * context)
                                      : kChunkWithOnlineIvectors);
  return RoundUp(wanted, period);
}

void CheckFinite(const DenseMatrix& matrix, const std::string& key, std::string_view what) {
  const auto bad =
      std::ranges::find_if_not(matrix.values, [](float x) { return std::isfinite(x); });
  if (bad == matrix.values.end()) return;
  Fail("{}: row {} of the {} holds {}", key, (bad - matrix.values.begin()) / matrix.cols, what,
       *bad);
}

}  // namespace

void ChunkOptions::Register(OptionSet& options) {
  options.Add("output-name", &output, "The output node to compute");
  options.Add("frame-subsampling-factor", &subsampling, 1, 1000,
              "One output frame for this many input frames; 3 for most chain models");
  options.Add("frames-per-chunk", &frames_per_chunk, 1, kLongestChunk,
              "Input frames that share an online i-vector, 50 as in Kaldi; without those it only "
              "changes the speed, and follows from the model's context");
  options.Add("ivectors", &ivectors, "Table of one i-vector an utterance, or a speaker");
  options.Add("utt2spk", &utt2spk, "Table of each utterance's speaker, for --ivectors");
  options.Add("online-ivectors", &online_ivectors, "Table of a matrix of i-vectors an utterance");
  options.Add("online-ivector-period", &ivector_period, 0, kLongestChunk,
              "Frames for each row of --online-ivectors");
}

void ChunkOptions::Finish(const OptionSet& options) const {
  if (!ivectors.empty() && !online_ivectors.empty()) {
    FailUsage("--ivectors cannot be combined with --online-ivectors");
  }
  if (ivectors.empty() && !utt2spk.empty()) options.Refuse({"utt2spk"}, "without --ivectors");
  if (online_ivectors.empty() != (ivector_period == 0)) {
    FailUsage("--online-ivectors and --online-ivector-period need each other");
  }
}

UtteranceChunker::UtteranceChunker(const kaldi::Network& network, const ChunkOptions& options)
    : options_(options) {
  const int input = network.FindNode("input");
  const int output = network.FindNode(options.output);
  if (input < 0) Fail("the model has no node named 'input'");
  if (output < 0 || network.nodes[output].kind != kaldi::Node::Kind::kOutput) {
    Fail("the model has no output named '{}'", options.output);
  }
  const bool given = !options.ivectors.empty() || !options.online_ivectors.empty();
  if (given != (network.FindNode("ivector") >= 0)) {
    Fail("{}", given ? "i-vectors are given, but the model has no input for them"
                     : "the model takes i-vectors: give --ivectors or --online-ivectors");
  }
  feature_dim_ = network.nodes[input].dim;
  const kaldi::Context context = network.ContextOf(options.output);
  const int frames = ChunkFrames(network, options, context.left + context.right);
  for (int time = 0; time < frames; time += options.subsampling) output_times_.push_back(time);
  for (int time = -context.left; time <= output_times_.back() + context.right; ++time) {
    input_indexes_.push_back({.t = time});
  }
  if (!options.utt2spk.empty()) speakers_.emplace(options.utt2spk, ReadWord);
  if (!options.ivectors.empty()) ivectors_.emplace(options.ivectors, ReadVector);
  if (!options.online_ivectors.empty())
    online_ivectors_.emplace(options.online_ivectors, ReadMatrix);
}

int UtteranceChunker::OutputFrames(int input_frames) const {
  return DivideUp(input_frames, options_.subsampling);
}

void UtteranceChunker::Begin(const std::string& key, const DenseMatrix& features) {
  key_ = key;
  features_ = &features;
  if (features.rows == 0) return;
  if (features.cols != feature_dim_) {
    Fail("{}: the model takes features of dimension {}, found {}", key, feature_dim_,
         features.cols);
  }
  CheckFinite(features, key, "features");
  FindIvectors();
  CheckFinite(own_ivectors_, key, "i-vectors");
}

void UtteranceChunker::FindIvectors() {
  if (ivectors_) {
    const std::string* name = speakers_ ? speakers_->Find(key_) : &key_;
    if (name == nullptr) Fail("{}: {} gives no speaker for it", key_, options_.utt2spk);
    const std::vector<float>* found = ivectors_->Find(*name);
    if (found == nullptr) Fail("{}: {} has no i-vector for {}", key_, options_.ivectors, *name);
    own_ivectors_ = {1, static_cast<int>(found->size()), *found};
  } else if (online_ivectors_) {
    const DenseMatrix* found = online_ivectors_->Find(key_);
    if (found == nullptr) Fail("{}: {} has no i-vectors for it", key_, options_.online_ivectors);
    const int64_t covered = int64_t{found->rows} * options_.ivector_period;
    if (found->rows == 0 || covered + kIvectorShortfall < features_->rows) {
      Fail("{}: {} i-vectors at --online-ivector-period={} do not cover its {} frames", key_,
           found->rows, options_.ivector_period, features_->rows);
    }
    own_ivectors_ = *found;
  }
}

DenseMatrix UtteranceChunker::IvectorAt(int frame) const {
  const int row =
      online_ivectors_ ? std::min(frame / options_.ivector_period, own_ivectors_.rows - 1) : 0;
  const std::span<const float> values = own_ivectors_.Row(row);
  return {1, own_ivectors_.cols, {values.begin(), values.end()}};
}

kaldi::Example UtteranceChunker::Chunk(int first_output) const {
  const int first = first_output * options_.subsampling;
  DenseMatrix input = {static_cast<int>(input_indexes_.size()), feature_dim_};
  input.values.reserve(input_indexes_.size() * feature_dim_);
  for (const kaldi::Index& index : input_indexes_) {
    // The first and the last frame stand in for context that the utterance lacks.
    const auto row = features_->Row(std::clamp(first + index.t, 0, features_->rows - 1));
    input.values.insert(input.values.end(), row.begin(), row.end());
  }
  kaldi::Example example = {.key = key_, .values = {}, .supervision = {}};
  example.values.push_back({"input", input_indexes_, std::move(input)});
  if (ivectors_ || online_ivectors_) {
    const int last = std::min(first + output_times_.back(),
                              (OutputFrames(features_->rows) - 1) * options_.subsampling);
    example.values.push_back({"ivector", {kaldi::Index()}, IvectorAt(std::midpoint(first, last))});
  }
  return example;
}

}  // namespace hone::speech
