#pragma once

// The table of what nnet-init can make.

#include <memory>
#include <string>
#include <vector>

#include "base/tool.h"
#include "nnet/model.h"

namespace hone {

// The options that describe a new model of one kind.
class Design {
 public:
  virtual ~Design() = default;

  // Call after parsing.
  virtual Model NewModel(const OptionSet& options, uint64_t seed) = 0;
  // The files that the options name.
  virtual std::vector<std::string> Inputs() const { return {}; }
};

// Adds --kind to a tool's options, and then those of the kind that the command line chooses.
class DesignOptions {
 public:
  explicit DesignOptions(Tool& tool);

  Design& design() const { return *design_; }

 private:
  std::unique_ptr<Design> (*make_)(OptionSet& options);
  std::unique_ptr<Design> design_;
};

}  // namespace hone
