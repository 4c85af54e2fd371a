#pragma once

// Export and import, in whichever format a net has.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "nnue/quantise.h"

namespace hone::nnue {

enum class FileFormat { kAutomatic, kStockfish15, kStockfishMaster, kBullet };

// What a model does not say about its file.
struct FileOptions {
  FileFormat format = FileFormat::kAutomatic;
  bool transpose = true;
  Rounding rounding = Rounding::kNearest;
  std::optional<std::string> description = {};
  // The name of a file of FENs.
  std::optional<std::string> permute = {};

  void RegisterLayout(OptionSet& options);
  void RegisterRounding(OptionSet& options);
  void RegisterStockfish(OptionSet& options);
  // Call after parsing, once the style is known: refuses what does not fit it.
  void Check(const OptionSet& options, Style style, const std::string& file_name) const;
};

// An imported net gets its own description back if the weights are still the same.
EngineNet ExportNet(const Model& model, const FileOptions& file);
Model ImportNet(const EngineNet& net);

struct Written {
  uint64_t bytes;
  // Rather than to a pipe or a device.
  bool to_file;
};

// Replaces a net for the same engine, but never another kind of file.
Written WriteNet(const EngineNet& net, const std::string& name);

// What it takes to load the net in an engine and to check the result, as keys and values.
std::vector<std::pair<std::string, std::string>> DescribeNet(const EngineNet& net, uint64_t bytes);

}  // namespace hone::nnue
