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
  options.Add("refresh-positions", &positions_, 1, 1e12, "How many positions that takes");
  device_.RegisterChoice(options);
}

void Refresher::Apply(Model& average, size_t models, uint64_t seed) const {
  if (files_.empty()) {
    options_.Refuse({"refresh-positions", "use-gpu"}, "without --refresh-data");
    if (average.header.kind == kKindName && models > 1) {
      Warn("The statistics of batch norm are only averaged; --refresh-data=GAMES measures them");
    }
    return;
  }
  if (average.header.kind != kKindName) {
    options_.Refuse({"refresh-data"}, "on a model that is not a policy network");
  }
  const Architecture net = Architecture::FromHeader(average.header, average.source);
  const games::TrainingData data(files_, {}, seed);
  const std::unique_ptr<Device> device = OpenDevice(device_);
  const Parameters parameters = UploadModel(*device, average, net.layout());
  Runner(*device, net, parameters, {}, kDefaultBatchSize).Refresh(data, positions_);
  average = DownloadModel(*device, average.header, parameters.layout, parameters.weights.data());
  Log("Measured the statistics of batch norm on {} positions", positions_);
}

}  // namespace hone::policy
