#include "policy/refresh.h"

#include "base/log.h"
#include "games/training_data.h"
#include "nnet/transfer.h"
#include "policy/runner.h"

namespace hone::policy {

Refresher::Refresher(OptionSet& options) : options_(options) {
  options.Section("Policy networks");
  options.AddRepeated("refresh-data", &files_,
                      "Games on which the statistics of batch norm are measured again");
  options.Add("refresh-positions", &positions_, 0, 1e12,
              "How many positions that takes; 0 only averages the statistics");
  device_.RegisterChoice(options);
}

void Refresher::Apply(Model& average, size_t models, uint64_t seed) const {
  if (average.header.kind != kKindName) {
    return options_.Refuse({"refresh-data", "refresh-positions", "use-gpu"},
                           "on a model that is not a policy network");
  }
  if (positions_ == 0) {
    return options_.Refuse({"refresh-data", "use-gpu"}, "with --refresh-positions=0");
  }
  if (files_.empty()) {
    if (models == 1)
      return options_.Refuse({"refresh-positions", "use-gpu"}, "without --refresh-data");
    FailUsage(
        "an average of policy networks needs --refresh-data=GAMES to fit its batch norm; "
        "--refresh-positions=0 does without");
  }
  const Architecture net = Architecture::FromHeader(average.header, average.source);
  const games::TrainingData data(files_, {}, seed);
  const std::unique_ptr<Device> device = OpenDevice(device_);
  const Parameters parameters = UploadWeights(*device, average, net.layout());
  Runner(*device, net, parameters, {}, kDefaultBatchSize).Refresh(data, positions_);
  average = DownloadModel(*device, average.header, parameters.layout, parameters.weights.data());
  Log("Measured the statistics of batch norm on {} positions", positions_);
}

}  // namespace hone::policy
