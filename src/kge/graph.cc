#include "kge/graph.h"

#include "base/hash.h"
#include "base/options.h"

namespace hone::kge {

std::string SplitName(GraphSplit split) {
  return split == GraphSplit::kTrain ? "train" : split == GraphSplit::kValid ? "valid" : "test";
}

std::vector<Triple> Graph::TriplesThrough(GraphSplit last) const {
  std::vector<Triple> triples;
  triples.reserve(train.size() + valid.size() + test.size());
  for (const GraphSplit split : kSplits) {
    if (split <= last) triples.insert(triples.end(), (*this)[split].begin(), (*this)[split].end());
  }
  return triples;
}

uint64_t Graph::Fingerprint() const {
  uint64_t hash = entities.size();
  for (const Slot slot : {kSubject, kRelation}) {
    for (const std::string& name : NamesIn(slot)) hash = HashBytes(name.data(), name.size(), hash);
  }
  for (const GraphSplit split : kSplits) {
    hash = HashBytes((*this)[split].data(), (*this)[split].size() * sizeof(Triple), hash);
  }
  return hash;
}

void GraphOptions::RegisterReading(OptionSet& options) {
  options.Section("Reading the graph");
  options.Add("columns", &columns,
              "Where subject, relation and object stand: an order such as sop (`-` skips a "
              "column), or three column numbers or header names such as 2,4,3; by default as the "
              "header says, or spo");
  options.Add("delimiter", &delimiter,
              "tab, comma, semicolon, space or one character; by default found from the first row");
  options.Add("header", &header,
              "Whether the first row names the columns; by default if it has the usual names");
  options.Add("quotes", &quotes, "Whether double quotes may enclose a field; by default they may");
  options.Add("skip-lines", &skip_lines, 0, INT32_MAX, "Lines to pass over at the top of a table");
}

void GraphOptions::RefuseTableOptions(const std::string& name) const {
  if (!columns.empty() || !delimiter.empty() || header || quotes || skip_lines) {
    FailUsage(
        "--columns, --delimiter, --header, --quotes and --skip-lines have no effect on {}, which "
        "is not a table of names",
        name);
  }
}

void GraphOptions::Register(OptionSet& options) {
  RegisterReading(options);
  options.Add("valid-fraction", &valid_fraction, 0, 1,
              "Share of a single file's triples to validate on; by default 0.05, and at most "
              "20,000 triples");
  options.Add("test-fraction", &test_fraction, 0, 1, "The same for testing");
}

}  // namespace hone::kge
