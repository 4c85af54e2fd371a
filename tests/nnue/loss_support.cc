#include "nnue/loss_support.h"

#include <algorithm>

#include "nnue/network.h"
#include "support/parse_options.h"

namespace hone::testing {

nnue::LossOptions ParseLoss(const nnue::Architecture& net, const std::string& options) {
  nnue::LossOptions loss(net);
  OptionSet set;
  loss.Register(set);
  loss.RegisterSchedule(set);
  ApplyLine(options, set);
  return loss;
}

double MeanScoreError(Device& device, const nnue::Architecture& net, const Parameters& parameters,
                      std::span<const binpack::TrainingPosition> positions) {
  // A sigmoid this wide is nearly a line.
  constexpr double kSlope = 1 / 4e4;
  const nnue::LossOptions distance =
      ParseLoss(net, "--in-offset=0 --out-offset=0 --in-scaling=1e4 --out-scaling=1e4 --pow-exp=1");
  nnue::Network network(device, net, parameters, distance.loss(), positions.size());
  std::ranges::copy(positions, network.Acquire().begin());
  network.Send(positions.size(), {});
  const Buffer<double> sum(device, 1);
  network.Forward(sum.data());
  return sum.Download().front() / kSlope / positions.size();
}

}  // namespace hone::testing
