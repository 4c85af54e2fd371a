#include "policy/runner.h"

#include "base/log.h"
#include "compute/map.h"
#include "games/training_data.h"
#include "policy/runner_kernels.h"
#include "train/batch_capacity.h"

namespace hone::policy {
namespace {

constexpr int64_t kLargestBatch = 1 << 16;

struct Figure {
  const char* tag;
  const char* key;
};

constexpr Figure kFigures[Metric::kCountWithTeacher] = {
    {"loss/overall loss", "loss"},
    {"loss/value loss", "value-loss"},
    {"loss/mcts value loss", "search-value-loss"},
    {"loss/policy loss", "policy-loss"},
    {"accuracy/policy accuracy", "accuracy"},
    {"loss/hard cross-entropy", "hard-cross-entropy"},
    {"loss/KL divergence", "kl-divergence"}};
constexpr Figure kL2Figure = {"loss/L2 loss", "l2-loss"};

std::vector<std::string> NamesOf(const Objective& objective, const char* Figure::* name) {
  const int count =
      objective.teacher.empty() ? Metric::kCountWithoutTeacher : Metric::kCountWithTeacher;
  std::vector<std::string> names;
  for (const Figure& figure : std::span(kFigures).first(count)) names.emplace_back(figure.*name);
  names.emplace_back(kL2Figure.*name);
  return names;
}

std::unique_ptr<FrozenNetwork> OpenTeacher(Device& device, const std::string& name, int capacity) {
  if (name.empty()) return nullptr;
  const Model model = ReadModel(name);
  const Architecture net = Architecture::FromHeader(model.header, model.source);
  Log("Distilling from {}, of {} blocks and {} channels", model.source, net.blocks, net.channels);
  return std::make_unique<FrozenNetwork>(device, model, capacity);
}

}  // namespace

std::vector<std::string> Objective::Tags() const { return NamesOf(*this, &Figure::tag); }
std::vector<std::string> Objective::Keys() const { return NamesOf(*this, &Figure::key); }

Runner::Runner(Device& device, const Architecture& net, const Parameters& parameters,
               const Objective& objective, int64_t batch_size, bool fuse)
    : device_(device),
      l2_(objective.l2),
      batch_size_(BatchCapacity(batch_size, kLargestBatch)),
      teacher_(OpenTeacher(device, objective.teacher, batch_size_)),
      batch_(device, batch_size_),
      network_(device, net, parameters, objective.loss, batch_size_, teacher_.get(), fuse),
      scores_(device, objective.Tags().size()) {}

// Like every metric, the term is summed over the positions.
void Runner::AddL2(int64_t positions, double* metrics) {
  if (l2_ == 0) return;
  double* term = metrics + scores_.size() - 1;
  network_.AddKernelSquares(static_cast<float>(l2_ / 2 * positions), term);
  ForEach(device_, 1, AddTermOp{term, metrics + Metric::kTotal});
}

void Runner::Step(double* metrics) {
  network_.Step(batch_, metrics);
  AddL2(batch_.size(), metrics);
}

void Runner::Score(const games::SampleBatch& samples) {
  batch_.Send(samples);
  network_.Evaluate(batch_, scores_.data());
  scored_ += batch_.size();
}

Evaluation Runner::TakeScores() {
  AddL2(scored_, scores_.data());
  Evaluation result = {scores_.Download(), std::exchange(scored_, 0)};
  for (double& sum : result.metrics) sum /= static_cast<double>(result.examples);
  scores_.Zero();
  return result;
}

void Runner::Refresh(const games::TrainingData& data, int64_t positions) {
  games::SampleBatch samples;
  for (int64_t done = 0; done * batch_size_ < positions; ++done) {
    data.Draw(done, batch_size_, samples);
    batch_.Send(samples);
    network_.Refresh(batch_, done);
  }
}

}  // namespace hone::policy
