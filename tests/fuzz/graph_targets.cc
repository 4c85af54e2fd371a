// Triples in every form, prepared graphs, graph models and queries.

#include <filesystem>

#include "fuzz/target.h"
#include "kge/graph_file.h"
#include "kge/named_model.h"
#include "kge/prepare.h"
#include "kge/query_reader.h"

namespace hone::fuzz {
namespace {

using namespace kge;

const Graph kGraph = {.entities = {"ann", "bob", "caf\xc3\xa9"},
                      .relations = {"knows", "likes"},
                      .train = {{0, 0, 1}, {1, 1, 2}},
                      .valid = {{0, 1, 2}},
                      .test = {{2, 0, 0}},
                      .split_seed = 7};

void Prepare(const std::string& name) { DescribeGraph(PrepareGraph({{name}}, {}, 1)); }

void RunFile(const std::string& bytes) { Prepare(AsFile(bytes)); }

Seeds TableSeeds() {
  return {"\xef\xbb\xbf# remark\nann\tknows\tbob\r\n\nbob\tlikes\tcaf\xc3\xa9\nbob\tknows\tann\n",
          "head,tail,relation,weight\n\"a,\"\"b\"\"\",c,r,1\nc,\"d\ne\",r,2\nc,d,r,3\n",
          "a r b\nb r c\nc r a\n"};
}

Seeds NTriplesSeeds() {
  return {
      "<x:a> <x:r> <x:\\u00e9> .\n_:b <x:r> \"te\\\"xt\\U0001F600\"@en . # remark\n"
      "<x:a> <x:s> \"1\"^^<x:int> .\n"};
}

void RunFolder(const std::string& folder, const std::vector<std::string>& names,
               const std::string& bytes) {
  std::filesystem::create_directory(ScratchFolder() + "/" + folder);
  const std::vector<std::string> parts = SplitParts(bytes, names.size());
  for (size_t i = 0; i < names.size(); ++i) AsFile(parts[i], folder + "/" + names[i]);
  Prepare(ScratchFolder() + "/" + folder);
}

Seeds LibKgeSeeds() {
  const std::string description = R"(dataset:
  files.train.filename: 'train.del'
  files.train.size: 2
  num_entities: 2 # remark
)";
  return {JoinParts(
      {description, "0\tann\n1\tbob\n", "0\tknows\n", "0\t0\t1\n1\t0\t0\n", "0\t0\t0\n"})};
}

void RunLibKge(const std::string& bytes) {
  // The first file names others, which must lie in the folder.
  if (bytes.find('/') != bytes.npos) return;
  RunFolder("libkge",
            {"dataset.yaml", "entity_ids.del", "relation_ids.del", "train.del", "test.del"}, bytes);
}

Seeds OpenKeSeeds() {
  return {JoinParts({"2\nann\t0\nbob\t1\n", "1\nknows\t0\n", "2\n0 1 0\n1 0 0\n", "0 0 0\n"})};
}

void RunOpenKe(const std::string& bytes) {
  RunFolder("openke", {"entity2id.txt", "relation2id.txt", "train2id.txt", "test2id.txt"}, bytes);
}

Seeds PreparedSeeds() {
  return {TakeApart(Written([](Output& output) { WritePreparedGraph(kGraph, output); }))};
}

void RunPrepared(const std::string& bytes) { RunFile(Assemble(bytes)); }

Seeds ModelSeeds() {
  Seeds seeds;
  for (const Scorer scorer : {Scorer::kComplEx, Scorer::kTucker, Scorer::kRescal}) {
    const Architecture net = {.scorer = scorer,
                              .dimension = 2,
                              .relation_dimension = 2,
                              .entity_count = kGraph.entity_count(),
                              .relation_count = kGraph.relation_count()};
    Model model = Model::Zeros(net.ToHeader(), net.MakeLayout());
    AttachGraph(kGraph, model);
    seeds.push_back(TakeApart(Written([&](Output& output) { WriteModel(model, output); })));
  }
  return seeds;
}

void RunModel(const std::string& bytes) {
  static const std::string kTriples = AsFile("ann\tknows\tbob\nbob\tknows\tann\n", "triples");
  const NamedModel read = NamedModel::Read(AsFile(Assemble(bytes)));
  LoadGraphForModel(kTriples, {}, read.model);
}

Seeds QuerySeeds() {
  return {"ann\tknows\t?\n?\tlikes\tbob\nann\t*\t_\n", "relation,subject\nknows,ann\n"};
}

void RunQueries(const std::string& bytes) {
  QueryReader(kGraph, {}).ReadQueries(AsFile(bytes), {});
}

}  // namespace

Targets GraphTargets() {
  return {{"triples", {TableSeeds, RunFile}},
          {"n-triples", {NTriplesSeeds, RunFile}},
          {"libkge-folder", {LibKgeSeeds, RunLibKge}},
          {"openke-folder", {OpenKeSeeds, RunOpenKe}},
          {"prepared-graph", {PreparedSeeds, RunPrepared}},
          {"graph-model", {ModelSeeds, RunModel}},
          {"queries", {QuerySeeds, RunQueries}}};
}

}  // namespace hone::fuzz
