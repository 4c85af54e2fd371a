#include "kge/graph_reader.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "kge/graph_file.h"
#include "kge/graph_folder.h"
#include "kge/id_files.h"
#include "kge/ntriples.h"
#include "kge/triple_table.h"

namespace hone::kge {
namespace {

std::vector<TripleFile> ListFiles(const GraphSources& sources) {
  const std::vector<std::string>& names = sources.names;
  if (!sources.splits.empty() && sources.splits.size() != names.size()) {
    FailUsage("--splits: expected one for each of the {} inputs, found {}", names.size(),
              sources.splits.size());
  }
  std::vector<TripleFile> files;
  for (size_t i = 0; i < names.size(); ++i) {
    if (std::error_code error; std::filesystem::is_directory(names[i], error)) {
      if (names.size() > 1 || !sources.splits.empty()) {
        FailUsage("{} is a folder, so it must be the only input, without --splits", names[i]);
      }
      files = FindTripleFiles(names[i]);
      if (files.size() == 1 && files[0].split == GraphSplit::kTrain) files[0].split.reset();
      return files;
    }
    TripleFile& file = files.emplace_back(DescribeTripleFile(names[i]));
    if (!sources.splits.empty()) {
      file.split = SplitOfWord(sources.splits[i]);
      if (!file.split) {
        FailUsage("--splits: expected train, valid or test, found {}", Excerpt(sources.splits[i]));
      }
    } else if (names.size() == 1 || sources.pool) {
      file.split.reset();
    }
    if (file.split.has_value() != files[0].split.has_value()) {
      FailUsage(
          "only one of {} and {} is named after a split; give each file's split, as in "
          "--splits=train,valid,test, or --pool to split them all anew",
          names[0], names[i]);
    }
  }
  // The checks of a table compare it with the files before it, so the largest should come first.
  std::ranges::stable_sort(files, {}, &TripleFile::split);
  return files;
}

std::vector<Triple> ReadNames(Input& input, const GraphOptions& options, Vocabulary& names) {
  LineReader lines(input);
  if (input.name().ends_with(".nt") || input.name().ends_with(".nt.gz") ||
      (options.columns.empty() && StartsLikeNTriples(input.Peek()))) {
    options.RefuseTableOptions(input.name());
    return ReadNTriples(lines, names);
  }
  while (lines.number() < options.skip_lines.value_or(0) && lines.Next()) continue;
  return ReadTripleTable(lines, options, names);
}

RawGraph ReadFiles(const std::vector<TripleFile>& files, const GraphOptions& options,
                   const Graph& related) {
  RawGraph raw = {{}, files[0].split.has_value()};
  Vocabulary names = {NameTable(related.entities), NameTable(related.relations)};
  IdFileReader id_reader(names);
  for (const TripleFile& file : files) {
    Input input(file.name);
    if (StartsLikeSafetensors(input)) {
      if (files.size() > 1 || raw.is_split) {
        FailUsage("{} is a prepared graph, so it must be the only input, without --splits",
                  input.name());
      }
      options.RefuseTableOptions(input.name());
      return {ReadPreparedGraph(input), true};
    }
    std::vector<Triple> triples;
    if (file.form == FileForm::kNames) {
      triples = ReadNames(input, options, names);
    } else {
      options.RefuseTableOptions(input.name());
      LineReader lines(input);
      triples = id_reader.Read(lines, file);
    }
    const GraphSplit split = file.split.value_or(GraphSplit::kTrain);
    if (triples.empty() && split == GraphSplit::kTrain) {
      Fail("{}: expected triples, found none", input.name());
    }
    if (std::vector<Triple>& all = raw.graph[split]; all.empty()) {
      all = std::move(triples);
    } else {
      all.insert(all.end(), triples.begin(), triples.end());
    }
  }
  raw.graph.entities = names.entities.TakeNames();
  raw.graph.relations = names.relations.TakeNames();
  return raw;
}

}  // namespace

RawGraph ReadRawGraph(const GraphSources& sources, const GraphOptions& options) {
  const Graph none;
  RawGraph raw = ReadFiles(ListFiles(sources), options, sources.related ? *sources.related : none);
  if (sources.pool) {
    Graph& graph = raw.graph;
    graph.train = graph.TriplesThrough(GraphSplit::kTest);
    graph.valid = graph.test = {};
    raw.is_split = false;
  }
  return raw;
}

}  // namespace hone::kge
