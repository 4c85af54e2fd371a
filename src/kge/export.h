#pragma once

#include <string>

#include "kge/name_cells.h"

namespace hone::kge {

struct ExportOptions {
  enum class Format { kByName, kTsv, kNpy, kArk };
  enum class Table { kEntities, kRelations, kReciprocals };

  Format format = Format::kByName;
  Table table = Table::kEntities;
  std::string names;
  bool overwrite = false;
  NameCells cells;

  void Register(OptionSet& options);
  // Call after parsing: settles what follows from the output's name, and refuses what would not
  // act.
  void Finish(const OptionSet& options, const std::string& out);
};

// Writes the vectors of one table of a model with their names, in the order of their ids.
void ExportVectors(const std::string& model_file, const std::string& out, ExportOptions options);

}  // namespace hone::kge
