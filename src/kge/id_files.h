#pragma once

// Triples of ids with lists of names beside them, as LibKGE and OpenKE keep them.

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "kge/graph_folder.h"
#include "kge/line_reader.h"
#include "kge/name_table.h"

namespace hone::kge {

class IdFileReader {
 public:
  explicit IdFileReader(Vocabulary& names) : names_(names) {}

  // Where a list of names is missing, the ids serve as names.
  std::vector<Triple> Read(LineReader& lines, const TripleFile& file);

 private:
  struct NameList {
    std::string file;
    // From the file's ids to those of the vocabulary.
    std::unordered_map<int64_t, int32_t> ids;
  };

  NameList& ListOf(Slot slot) { return lists_[slot == kRelation]; }
  void ReadNames(const GraphFile& file, FileForm form, Slot slot);
  int32_t Translate(std::string_view text, Slot slot, const LineReader& lines);

  Vocabulary& names_;
  std::array<NameList, 2> lists_;
};

}  // namespace hone::kge
