#pragma once

#include <map>

#include "speech/execution.h"
#include "speech/network.h"

namespace hone::speech {

// Compiles a network for each shape of minibatch when it is first seen.
class PlanCache {
 public:
  struct Request {
    NodeTimes inputs;
    std::vector<WantedOutput> outputs;
    Pass pass;

    auto operator<=>(const Request&) const = default;
  };

  struct Compiled {
    // No other plan has had it.
    uint64_t number;
    Execution execution;
    // The step of each wanted output.
    std::vector<int> outputs;
  };

  // `layers` is as for Execution. All four must outlive this.
  PlanCache(Device& device, const kaldi::Network& description, const NetworkOptions& options,
            std::span<const std::unique_ptr<Layer>> layers)
      : device_(device), description_(description), options_(options), layers_(layers) {}

  // The result lasts until the next call. Errors name `example`.
  const Compiled& Find(Request request, const std::string& example);

 private:
  Compiled Compile(const Request& request, const std::string& example);

  Device& device_;
  const kaldi::Network& description_;
  const NetworkOptions& options_;
  std::span<const std::unique_ptr<Layer>> layers_;
  std::map<Request, Compiled> plans_;
  uint64_t plans_made_ = 0;
};

}  // namespace hone::speech
