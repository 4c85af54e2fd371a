#pragma once

// Which files make up a graph, and in what form they are.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kge/graph.h"

namespace hone::kge {

enum class FileForm { kNames, kLibKge, kOpenKe };

struct GraphFile {
  // Empty for a list of names that the folder lacks.
  std::string name;
  // The number of rows, if the folder states it.
  std::optional<int64_t> rows = {};
};

struct TripleFile : GraphFile {
  // Empty if neither its name nor the user says.
  std::optional<GraphSplit> split;
  FileForm form = FileForm::kNames;
  // For the forms that hold ids.
  GraphFile entities = {};
  GraphFile relations = {};
};

// The files of a folder's splits, train first.
std::vector<TripleFile> FindTripleFiles(const std::string& folder);

// A file given by itself. Files of ids are told by their names, and read with the lists beside
// them.
TripleFile DescribeTripleFile(const std::string& name);

// For words such as train, dev and validation.
std::optional<GraphSplit> SplitOfWord(std::string_view word);

}  // namespace hone::kge
