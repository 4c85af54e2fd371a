#include "nnue/architecture.h"

#include <algorithm>

#include "base/option_values.h"
#include "base/round_up.h"
#include "nnet/read_architecture.h"

namespace hone::nnue {
namespace {

constexpr int kWidest = 16384;
constexpr int kWidestHidden = 4096;
constexpr size_t kMostHiddenLayers = 8;
constexpr int kStockfishKingBuckets = 32;
// Keeps an output weight times an activation within 16 bits at the usual scales, as in bullet.
constexpr float kBulletLimit = 1.98F;

// What the Stockfish style fixes.
const std::vector<std::string_view> kBulletOptions = {
    "king-buckets", "mirror", "output-buckets", "activation", "hidden-activation", "eval-scale",
    "qa",           "qb"};

void CheckKingBuckets(const Architecture& net) {
  const std::vector<int>& table = net.king_buckets;
  if (table.empty()) return;
  const size_t expected = net.mirror ? 32 : 64;
  if (table.size() != expected) {
    FailUsage("--king-buckets: expected {} entries {} --mirror, found {}", expected,
              net.mirror ? "with" : "without", table.size());
  }
  const auto [lowest, highest] = std::ranges::minmax(table);
  if (lowest < 0 || highest >= 64) FailUsage("--king-buckets: expected numbers from 0 to 63");
}

void Check(const Architecture& net) {
  CheckKingBuckets(net);
  if (net.activation == Activation::kPairwise && net.width % 2 != 0) {
    FailUsage("--width: the pairwise activation needs an even width, found {}", net.width);
  }
  if (net.hidden.size() > kMostHiddenLayers ||
      std::ranges::any_of(net.hidden, [](int size) { return size < 1 || size > kWidestHidden; })) {
    FailUsage("--hidden: expected at most {} sizes from 1 to {}, found {}", kMostHiddenLayers,
              kWidestHidden, FormatValue(net.hidden));
  }
  if (net.is_stockfish() && (net.hidden.size() != 2 || net.hidden[0] < 2)) {
    FailUsage("--hidden: the Stockfish style has two sizes, such as 16:32; found {}",
              FormatValue(net.hidden));
  }
}

}  // namespace

void Architecture::Register(OptionSet& options) {
  options.Section("NNUE architecture");
  options.AddChoice("style", &style,
                    {{"bullet", Style::kBullet},
                     {"stockfish", Style::kStockfish},
                     {"stockfish-master", Style::kStockfishMaster}},
                    "Whose features, layers, loss and file the net has; stockfish is 15.1's");
  options.Add("width", &width, 1, kWidest, "Size of each side's accumulator");
  options.Add("factorizer", &factorizer, "Also train 768 rows that all king buckets share");
  options.Add(
      "hidden", &hidden,
      "Sizes of the hidden layers, such as 16:32; a Stockfish style has its engine's by default");
  options.Section("NNUE architecture, bullet style only");
  options.Add("king-buckets", &king_buckets,
              "Bucket for each square of the own king, from a1: 64 numbers, or 32 for files a to d "
              "with --mirror");
  options.Add("mirror", &mirror, "Flip the files when the own king is on files e to h");
  options.Add("output-buckets", &output_buckets, 1, 32,
              "Sets of dense layers, chosen by the number of pieces");
  options.AddChoice("activation", &activation,
                    {{"screlu", Activation::kScrelu},
                     {"crelu", Activation::kCrelu},
                     {"pairwise", Activation::kPairwise}},
                    "Activation of the accumulator");
  options.AddChoice("hidden-activation", &hidden_activation,
                    {{"screlu", Activation::kScrelu}, {"crelu", Activation::kCrelu}},
                    "Activation of the hidden layers");
  options.Add("eval-scale", &eval_scale, 1, 32767, "The engine's score for an output of 1");
  options.Add("qa", &qa, 1, 32767, "Quantisation scale of the accumulator");
  options.Add("qb", &qb, 1, 32767, "Quantisation scale of the first dense layer");
}

void Architecture::Finish(const OptionSet& options) {
  if (is_stockfish()) {
    options.Refuse(kBulletOptions, "with --style=" + options.Find("style")->format());
    const bool factorized = factorizer || !options.Given("factorizer");
    if (!options.Given("width")) width = release().width;
    if (!options.Given("hidden")) hidden.assign(release().hidden.begin(), release().hidden.end());
    *this = Stockfish(width, hidden, style);
    factorizer = factorized;
  }
  if (hidden.empty() && hidden_activation != Architecture().hidden_activation) {
    FailUsage("--hidden-activation has no effect without --hidden");
  }
  Check(*this);
}

Architecture Architecture::Stockfish(int accumulator_width, std::vector<int> hidden_sizes,
                                     Style which) {
  return {.style = which,
          .width = accumulator_width,
          .king_buckets = {},
          .mirror = true,
          .factorizer = true,
          .output_buckets = 8,
          .activation = Activation::kPairwise,
          .hidden = std::move(hidden_sizes),
          .hidden_activation = Activation::kCrelu,
          .eval_scale = 600};
}

Architecture Architecture::FromHeader(const ModelHeader& header, const std::string& file_name) {
  Architecture net;
  OptionSet options;
  net.Register(options);
  ReadArchitecture(header, file_name, kKindName, "an NNUE", options, [&] { net.Finish(options); });
  return net;
}

ModelHeader Architecture::ToHeader() const {
  ModelHeader header{std::string(kKindName), ValuesOf(*this)};
  if (is_stockfish()) {
    for (const std::string_view name : kBulletOptions) header.architecture.erase(std::string(name));
  }
  return header;
}

int Architecture::king_bucket_count() const {
  if (is_stockfish()) return kStockfishKingBuckets;
  return king_buckets.empty() ? 1 : std::ranges::max(king_buckets) + 1;
}

int Architecture::relation_count() const {
  if (!is_stockfish()) return 0;
  int rows = 0;
  for (const RelationSet& set : release().relations) rows += set.rows;
  return rows;
}

std::vector<Architecture::Dense> Architecture::DenseLayers() const {
  std::vector<Dense> layers;
  int inputs = activation == Activation::kPairwise ? width : 2 * width;
  for (size_t i = 0; i <= hidden.size(); ++i) {
    const int outputs = i < hidden.size() ? hidden[i] : 1;
    layers.push_back({fmt::format("dense{}", i + 1), inputs, outputs});
    // What is squared goes on twice.
    if (joins_layers()) {
      inputs = (i == 0 ? 0 : inputs) + 2 * outputs;
    } else {
      inputs = is_stockfish() && i == 0 ? 2 * (outputs - 1) : outputs;
    }
  }
  return layers;
}

Layout Architecture::MakeLayout() const {
  constexpr float kFree = std::numeric_limits<float>::infinity();
  const float limit = is_stockfish() ? kFree : kBulletLimit;
  const int64_t rows = int64_t{kBankRows} * king_bucket_count();
  Layout layout;
  const auto add_table = [&](const std::string& name, int columns, float decay) {
    const float part_limit = factorizer ? limit / 2 : limit;
    layout.Add({name + ".weight", {rows, columns}, 1, decay, part_limit});
    if (factorizer) layout.Add({name + ".factor", {kBankRows, columns}, 1, decay, part_limit});
  };
  add_table("features", width, 1);
  layout.Add({"features.bias", {width}, 1, 0, limit});
  if (is_stockfish()) add_table("psqt", output_buckets, 0);
  if (const int relations = relation_count(); relations > 0) {
    const float byte_limit = float{kLargestByte} / release().accumulator_one;
    layout.Add({"relations.weight", {relations, width}, 1, 1, byte_limit});
    layout.Add({"relation_psqt.weight", {relations, output_buckets}, 1, 0});
  }

  const std::vector<Dense> layers = DenseLayers();
  for (const Dense& layer : layers) {
    const bool has_shared = is_stockfish() && &layer == &layers.front();
    float clamp = limit;
    // With a shared part the limit is on the sum, which the network restores after each update.
    if (is_stockfish() && !has_shared) clamp = release().WeightLimit(&layer - layers.data());
    const int outputs = output_buckets * layer.outputs;
    layout.Add({layer.name + ".weight", {outputs, layer.inputs}, 1, 1, clamp});
    layout.Add({layer.name + ".bias", {outputs}, 1, 0, limit});
    if (has_shared) {
      layout.Add({layer.name + ".shared_weight", {layer.outputs, layer.inputs}});
      layout.Add({layer.name + ".shared_bias", {layer.outputs}, 1, 0});
    }
  }
  return layout;
}

FeatureMap Architecture::MakeFeatureMap() const {
  FeatureMap map = {};
  map.type_step = is_stockfish() ? 2 : 1;
  map.enemy_step = is_stockfish() ? 1 : 6;
  for (int square = 0; square < 64; ++square) {
    // Stockfish mirrors the king onto files e to h, and bullet onto a to d.
    const bool on_queenside = square % 8 < 4;
    map.mirror[square] = mirror && on_queenside == is_stockfish() ? 7 : 0;
    const int rank = square / 8;
    const int file = square % 8 ^ map.mirror[square];
    if (is_stockfish()) {
      map.bank[square] = 4 * (7 - rank) + (7 - file);
    } else if (!king_buckets.empty()) {
      map.bank[square] = king_buckets[(mirror ? 4 : 8) * rank + file];
    }
  }
  const int pieces_per_bucket = DivideUp(chess::kMaxPieces, output_buckets);
  for (int pieces = 2; pieces <= chess::kMaxPieces; ++pieces) {
    map.output_bucket[pieces] = (pieces - (is_stockfish() ? 1 : 2)) / pieces_per_bucket;
  }
  return map;
}

}  // namespace hone::nnue
