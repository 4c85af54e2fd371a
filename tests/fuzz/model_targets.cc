// Model files, checkpoints, engines' nets and config files.

#include <array>
#include <filesystem>
#include <numeric>

#include "base/command_line.h"
#include "binpack/filter_options.h"
#include "commentary/architecture.h"
#include "compute/cpu/cpu_device.h"
#include "fuzz/target.h"
#include "io/input.h"
#include "nnet/model_summary.h"
#include "nnue/bullet_file.h"
#include "nnue/engine_file.h"
#include "nnue/leb128.h"
#include "nnue/net_reader.h"
#include "nnue/stockfish_file.h"
#include "policy/architecture.h"
#include "speech/architecture.h"
#include "support/random_nets.h"
#include "train/checkpoint.h"
#include "train/checkpoint_folder.h"
#include "train/trainer_options.h"

namespace hone::fuzz {
namespace {

const std::vector<std::string> kBulletNets = {
    "--width=1", "--width=2 --hidden=2:1 --activation=pairwise --output-buckets=2 --qa=9 --qb=7"};

std::string FileOf(const Model& model) {
  return Written([&](Output& output) { WriteModel(model, output); });
}

// Another name for the key, of the same length, leaves a file that has no checksum.
std::string WithoutChecksum(std::string file) {
  return file.replace(file.find("checksum"), 8, "comments");
}

Seeds SafetensorsSeeds() {
  Model model = {{"kind", {{"width", "2"}}, {{"from", "caf\xc3\xa9"}}}, {}, "seed"};
  model.tensors = {Tensor::Zeros("a", {2, 3}), Tensor::Zeros("b", {}), {{"c", {2}, "U8"}, "xy"}};
  return {FileOf(model), WithoutChecksum(FileOf(model))};
}

void RunSafetensors(const std::string& bytes) {
  ModelReader reader(AsFile(bytes), nullptr);
  SummarizeModel(reader, [](const Tensor&) { return Facts(); });
}

Seeds JsonSeeds() {
  const std::string file = SafetensorsSeeds()[1];
  const size_t data = file.find_last_of("} ") + 1;
  return {JoinParts({file.substr(sizeof(uint64_t), data - sizeof(uint64_t)), file.substr(data)})};
}

// The header's length is put on after the mutation.
void RunJson(const std::string& bytes) {
  const std::vector<std::string> parts = SplitParts(bytes, 2);
  const uint64_t length = parts[0].size();
  RunSafetensors(std::string(reinterpret_cast<const char*>(&length), sizeof length) + parts[0] +
                 parts[1]);
}

Model RandomNet(const std::string& options) {
  return testing::RandomNet(testing::ParseArchitecture(options), 1);
}

Seeds NnueSeeds() {
  Seeds seeds;
  for (const std::string& net : kBulletNets) seeds.push_back(TakeApart(FileOf(RandomNet(net))));
  return seeds;
}

void RunNnue(const std::string& bytes) {
  const nnue::EngineNet net = nnue::ExportNet(ReadModel(AsFile(Assemble(bytes))), {});
  DescribeNet(net, net.bytes.size());
}

Model SmallTower() { return policy::NewModel({.blocks = 1, .channels = 1, .value_width = 1}, 1); }

Seeds PolicySeeds() { return {TakeApart(FileOf(SmallTower()))}; }

void RunPolicy(const std::string& bytes) {
  const Model model = ReadModel(AsFile(Assemble(bytes)));
  model.CheckFits(policy::Architecture::FromHeader(model.header, model.source).layout());
}

// It is large, and SentencePiece parses it, so it is added after the mutation.
const std::string& Vocabulary() {
  static const std::string bytes =
      commentary::TrainVocabulary(commentary::VocabularyText(Seeds{"a b", "b a"}), {});
  return bytes;
}

Seeds CommentarySeeds() {
  commentary::Architecture net;
  net.decoder.layers = net.decoder.width = net.decoder.heads = net.decoder.feed_forward = 1;
  net.tower = AsFile(FileOf(SmallTower()), "tower");
  net.vocabulary = AsFile(Vocabulary(), "vocabulary");
  Model model = commentary::NewModel(net, 1);
  model.tensors.pop_back();
  model.tensors.back().bytes = WithoutChecksum(model.tensors.back().bytes);
  return {TakeApart(FileOf(model))};
}

void RunCommentary(const std::string& bytes) {
  Model model = ReadModel(AsFile(Assemble(bytes)));
  model.tensors.insert(model.tensors.begin(),
                       {{"vocabulary", {std::ssize(Vocabulary())}, "U8"}, Vocabulary()});
  model.CheckFits(commentary::Commentator(model).layout());
}

// Nearly all of a vocabulary is the normalizer at its end, so one seed goes without.
Seeds VocabularySeeds() {
  const size_t normalizer = Vocabulary().rfind('\x1a', Vocabulary().find("nmt_nfkc"));
  return {JoinParts({"The pawn takes caf\xc3\xa9.",
                     Input(StoredFile("comments/tokenizer.model")).ReadAll()}),
          JoinParts({"b a", Vocabulary().substr(0, normalizer)})};
}

void RunVocabulary(const std::string& bytes) {
  const std::vector<std::string> parts = SplitParts(bytes, 2);
  const commentary::Vocabulary vocabulary(parts[1], "input");
  for (const int32_t token : vocabulary.Encode(parts[0], 100)) {
    Require(token >= 0 && token < vocabulary.size(), "a token has an embedding");
  }
  std::vector<int32_t> all(vocabulary.size());
  std::iota(all.begin(), all.end(), 0);
  vocabulary.Decode(all);
}

void WithRun(FunctionRef<void(const CheckpointFolder&, RunState&)> use) {
  static const std::unique_ptr<Device> kDevice = cpu::NewDevice();
  const CheckpointFolder folder(ScratchFolder());
  Layout layout;
  layout.Add({"weight", {2, 2}});
  Parameters parameters(*kDevice, layout);
  RunState run = {*kDevice, parameters, {"kind", {}}, {}, {{"seed", "1"}}, {}};
  int64_t step = 5;
  double loss = 0.25;
  std::vector<uint64_t> cursor = {1, 2};
  run.saved.Add("moment", *kDevice, parameters.gradients);
  run.saved.Add("step", &step);
  run.saved.Add("loss", &loss);
  run.saved.Add("cursor", &cursor);
  use(folder, run);
}

Seeds CheckpointSeeds() {
  Seeds seeds;
  WithRun([&](const CheckpointFolder& folder, const RunState& run) {
    WriteCheckpoint(folder.PathOf(1), run);
    seeds.push_back(TakeApart(Input(folder.PathOf(1)).ReadAll()));
  });
  return seeds;
}

void RunCheckpoint(const std::string& bytes) {
  WithRun([&](const CheckpointFolder& folder, RunState& run) {
    AsFile(Assemble(bytes), std::filesystem::path(folder.PathOf(1)).filename());
    LoadCheckpoint(folder, run);
  });
}

Seeds BulletSeeds() {
  Seeds seeds;
  for (const std::string& net : kBulletNets) {
    seeds.push_back(JoinParts({net, nnue::ExportNet(RandomNet(net), {}).bytes}));
  }
  return seeds;
}

void RunBullet(const std::string& bytes) {
  const std::vector<std::string> parts = SplitParts(bytes, 2);
  OptionSet options;
  nnue::NetReader reader(options, nnue::NetReader::Accepts::kEngineFiles);
  for (const std::string_view word : Split(parts[0])) {
    const size_t equals = word.find('=');
    options.Set(word.substr(0, equals).substr(word.starts_with("--") ? 2 : 0),
                word.substr(equals + 1));
  }
  const nnue::EngineNet net = reader.Read(AsFile(parts[1]));
  DescribeNet(net, net.bytes.size());
  ImportNet(net);
}

// A whole net has tens of megabytes. These are the starts of two, up to their largest arrays.
Seeds StockfishSeeds() {
  Seeds seeds;
  for (const char* style : {"--style=stockfish", "--style=stockfish-master"}) {
    nnue::EngineNet net = {testing::ParseArchitecture(style), {}, {}, {}, {}};
    net.layout = nnue::StockfishLayout(net.architecture, "A net");
    net.layout.arrays.resize(1);
    const nnue::FileArray& biases = net.layout.arrays[0];
    for (const nnue::FileMarker& marker : net.layout.markers) {
      if (marker.offset < biases.offset) net.bytes += marker.bytes;
    }
    net.bytes.resize(biases.end());
    seeds.push_back(nnue::Compress(net));
  }
  return seeds;
}

void RunStockfish(const std::string& bytes) {
  try {
    nnue::ReadStockfishFile(OpenSeekable(AsFile(bytes)));
  } catch (const Error& error) {
    if (!std::string_view(error.what()).ends_with(".weight, found the end of the file")) throw;
  }
}

// Every marker and array of a release, but at most two rows of each.
nnue::EngineNet AbridgedNet(bool master) {
  nnue::EngineNet net = {
      testing::ParseArchitecture(
          fmt::format("--style=stockfish{} --width=2 --hidden=2:2", master ? "-master" : "")),
      {},
      {},
      {},
      {}};
  const nnue::FileLayout whole = nnue::StockfishLayout(net.architecture, "A net");
  auto marker = whole.markers.begin();
  for (nnue::FileArray array : whole.arrays) {
    for (; marker != whole.markers.end() && marker->offset < array.offset; ++marker) {
      net.layout.AddMarker(marker->name, marker->bytes);
    }
    array.row_starts.resize(std::min<int64_t>(array.rows(), 2));
    net.layout.AddArray(array);
  }
  return net;
}

Seeds StockfishBodySeeds() {
  Seeds seeds;
  for (const bool master : {false, true}) {
    nnue::EngineNet net = AbridgedNet(master);
    net.bytes.assign(net.layout.size, '\xf9');
    for (const nnue::FileMarker& marker : net.layout.markers) {
      net.bytes.replace(marker.offset, marker.bytes.size(), marker.bytes);
    }
    seeds.push_back(JoinParts({master ? "master" : "", nnue::Compress(net)}));
  }
  return seeds;
}

void RunStockfishBody(const std::string& bytes) {
  static const std::array kEmpty = {AbridgedNet(false), AbridgedNet(true)};
  const std::vector<std::string> parts = SplitParts(bytes, 2);
  const auto read = [&](const std::string& file) {
    return nnue::ReadStockfishBody(kEmpty[parts[0].empty() ? 0 : 1], OpenSeekable(AsFile(file)));
  };
  const nnue::EngineNet net = read(parts[1]);
  Require(net.bytes.size() == net.layout.size, "a net fills its layout");
  RequireSuccess(
      [&] { Require(read(Compress(net)).bytes == net.bytes, "a net is read as it was written"); });
}

const nnue::FileArray kCompressedArray = {
    .tensor = "numbers", .type = nnue::ElementType::kInt32, .columns = 4};

Seeds Leb128Seeds() {
  const int32_t numbers[] = {0, -65, INT32_MAX, INT32_MIN};
  std::string file;
  AppendCompressed(kCompressedArray, {reinterpret_cast<const char*>(numbers), sizeof numbers},
                   file);
  return {file};
}

void RunLeb128(const std::string& bytes) {
  std::string numbers;
  ReadCompressed(kCompressedArray, OpenSeekable(AsFile(bytes)), 0, numbers);
}

Seeds ConfigSeeds() {
  return {
      "# remark\r\n--memory=1.5G\n--steps=1e8  # why\n--learning-rate=.5e-3\n--filtered\n"
      "--splices=-1,0,1/-3,0,3\n--MAX_SCORE=300\n"};
}

void RunConfig(const std::string& bytes) {
  ByteSize memory;
  speech::Splices splices;
  binpack::FilterOptions filter;
  TrainerOptions trainer;
  OptionSet options;
  options.Add("memory", &memory, "");
  options.Add("splices", &splices, "");
  filter.Register(options);
  trainer.Register(options);
  CommandLine({"--config=" + AsFile(bytes)}).ApplyTo(options);
  options.Values();
  filter.Rules();
  trainer.Finish(options);
}

}  // namespace

Targets ModelTargets() {
  return {{"safetensors", {SafetensorsSeeds, RunSafetensors}},
          {"safetensors-header", {JsonSeeds, RunJson}},
          {"nnue-model", {NnueSeeds, RunNnue}},
          {"policy-model", {PolicySeeds, RunPolicy}},
          {"commentary-model", {CommentarySeeds, RunCommentary}},
          {"vocabulary", {VocabularySeeds, RunVocabulary}},
          {"checkpoint", {CheckpointSeeds, RunCheckpoint}},
          {"bullet-net", {BulletSeeds, RunBullet}},
          {"stockfish-net", {StockfishSeeds, RunStockfish}},
          {"stockfish-body", {StockfishBodySeeds, RunStockfishBody}},
          {"leb128", {Leb128Seeds, RunLeb128}},
          {"config", {ConfigSeeds, RunConfig}}};
}

}  // namespace hone::fuzz
