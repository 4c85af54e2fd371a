#pragma once

#include <string>

#include "io/file.h"
#include "nnue/engine_file.h"

namespace hone::nnue {

// The options of a tool that reads a net, and the reading.
class NetReader {
 public:
  enum class Accepts { kEngineFiles, kModelsToo };

  // Registers the options.
  NetReader(OptionSet& options, Accepts accepts);
  NetReader(const NetReader&) = delete;
  NetReader& operator=(const NetReader&) = delete;

  // Call after parsing. A model is quantised as its export would be.
  EngineNet Read(const std::string& name);

 private:
  EngineNet ReadModelAsNet(const std::string& name, const File& file) const;
  bool ArchitectureGiven() const;
  void CheckAgrees(const Architecture& found, const std::string& file_name) const;

  OptionSet& options_;
  Accepts accepts_;
  FileOptions file_;
  Architecture declared_;
};

}  // namespace hone::nnue
