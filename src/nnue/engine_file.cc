#include "nnue/engine_file.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/hash.h"
#include "base/log.h"
#include "chess/notation.h"
#include "io/input.h"
#include "nnue/bullet_file.h"
#include "nnue/engine_eval.h"
#include "nnue/engine_scores.h"
#include "nnue/permute.h"
#include "nnue/stockfish_file.h"

namespace hone::nnue {
namespace {

constexpr const char* kDescriptionNote = "description";
// Of the file that the description came with.
constexpr const char* kChecksumNote = "net-checksum";
constexpr std::string_view kOwnDescription = "Trained with Hone";
constexpr size_t kPermutationPositions = 1 << 15;

// Both colours to move, kings on both wings, and few to many pieces.
constexpr std::array<std::string_view, 5> kCheckFens = {
    chess::kStartFen, "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",
    "2kr3r/pp3ppp/2n1b3/8/4P3/5N2/PP3PPP/R4RK1 b - - 0 1",
    "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1", "8/8/1k6/8/8/8/5Q2/6K1 b - - 0 1"};

const Choices<FileFormat> kFormats = {{"auto", FileFormat::kAutomatic},
                                      {"stockfish-15.1", FileFormat::kStockfish15},
                                      {"stockfish-master", FileFormat::kStockfishMaster},
                                      {"bullet", FileFormat::kBullet}};

FileFormat FormatOf(Style style) {
  if (style == Style::kStockfishMaster) return FileFormat::kStockfishMaster;
  return style == Style::kStockfish ? FileFormat::kStockfish15 : FileFormat::kBullet;
}

const std::string& NameOf(FileFormat format) {
  return std::ranges::find(kFormats, format, &Choices<FileFormat>::value_type::second)->first;
}

// A description is any bytes, and a note is text: other bytes are written as in a URL.
std::string Escape(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    const bool is_plain = byte >= ' ' && byte <= '~' && byte != '%';
    text += is_plain ? std::string(1, byte) : fmt::format("%{:02X}", byte);
  }
  return text;
}

std::string Unescape(const std::string& text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); i += text[i] == '%' ? 3 : 1) {
    bytes += text[i] == '%' ? std::strtol(text.substr(i + 1, 2).c_str(), nullptr, 16) : text[i];
  }
  return bytes;
}

std::string Checksum(const EngineNet& net) {
  return fmt::format("{:016x}", HashBytes(net.bytes.data(), net.bytes.size()));
}

void RefuseRegistered(const OptionSet& options, std::string_view name, std::string_view when) {
  if (options.Find(name) != nullptr) options.Refuse({name}, when);
}

EngineNet QuantiseAndDescribe(const Model& model, const FileOptions& file) {
  const Architecture shape = Architecture::FromHeader(model.header, model.source);
  const auto quantise = [&](std::string_view description) {
    EngineNet net{shape, {}, {}, std::string(description), model.source};
    net.layout = shape.is_stockfish() ? StockfishLayout(shape, net.description)
                                      : BulletLayout(shape, file.transpose);
    net.bytes = Quantise(model, shape, net.layout, file.rounding);
    return net;
  };
  if (!shape.is_stockfish()) return quantise("");
  if (file.description) return quantise(*file.description);
  const Metadata& notes = model.header.notes;
  if (!notes.contains(kDescriptionNote) || !notes.contains(kChecksumNote)) {
    return quantise(kOwnDescription);
  }
  const std::string original = Unescape(notes.at(kDescriptionNote));
  if (EngineNet net = quantise(original); Checksum(net) == notes.at(kChecksumNote)) return net;
  return quantise(fmt::format("{}, starting from: {}", kOwnDescription, original));
}

}  // namespace

void FileOptions::RegisterLayout(OptionSet& options) {
  options.Section("Net file");
  options.AddChoice("format", &format, kFormats, "The file's format; auto follows the net's style");
  options.Add("transpose", &transpose,
              "Bullet format: dense weights lie [outputs][inputs], as after bullet's transpose(); "
              "if false, [inputs][outputs]");
}

void FileOptions::RegisterRounding(OptionSet& options) {
  options.AddChoice("rounding", &rounding,
                    {{"nearest", Rounding::kNearest}, {"truncate", Rounding::kTruncate}},
                    "Bullet format: how a model's weights become integers");
}

void FileOptions::RegisterStockfish(OptionSet& options) {
  options.Add("description", &description,
              "Stockfish format: the text in the header; an imported net keeps its own by default");
  options.Add("permute", &permute,
              "Stockfish format: reorder the neurons, so that the engine skips more zeros in "
              "positions like those of this file of FENs; no score changes");
}

void FileOptions::Check(const OptionSet& options, Style style, const std::string& file_name) const {
  const std::string& own_format = NameOf(FormatOf(style));
  if (format != FileFormat::kAutomatic && format != FormatOf(style)) {
    Fail(
        "{}: expected a net for --format={}, found one for --format={}; the two have different "
        "features and layers, so neither converts to the other",
        file_name, NameOf(format), own_format);
  }
  const std::string when = "in the format " + own_format;
  if (style != Style::kBullet) {
    RefuseRegistered(options, "transpose", when);
    RefuseRegistered(options, "rounding", when);
  } else {
    RefuseRegistered(options, "description", when);
    RefuseRegistered(options, "permute", when);
  }
}

EngineNet ExportNet(const Model& model, const FileOptions& file) {
  EngineNet net = QuantiseAndDescribe(model, file);
  if (!file.permute) return net;
  const auto [before, after] = PermuteNeurons(net, ReadFens(*file.permute, kPermutationPositions));
  Log("The engine skips {:.1f}% of its first layer, and {:.1f}% without --permute", 100 * after,
      100 * before);
  return net;
}

Model ImportNet(const EngineNet& net) {
  Model model = Dequantise(net);
  if (net.architecture.is_stockfish()) {
    model.header.notes = {{kDescriptionNote, Escape(net.description)},
                          {kChecksumNote, Checksum(net)}};
  }
  return model;
}

Written WriteNet(const EngineNet& net, const std::string& name) {
  const Architecture& shape = net.architecture;
  if (shape.is_stockfish()) CheckStockfishLoads(shape, net.source);
  if (WouldReplaceData(name)) {
    const File old = OpenSeekable(name);
    if (shape.is_stockfish() ? !IsStockfishFile(old) : !IsBulletFile(old, net.layout)) {
      Fail("{} exists and is not a {} net, so it will not be replaced; the output comes last", name,
           shape.is_stockfish() ? "Stockfish" : "bullet");
    }
  }
  Output output(name, IfExists::kReplace);
  const bool compresses = shape.is_stockfish() && shape.release().compressed;
  const std::string compressed = compresses ? Compress(net) : "";
  const std::string& bytes = compresses ? compressed : net.bytes;
  output.Write(bytes);
  output.Commit();
  return {bytes.size(), !output.folder().empty()};
}

std::vector<std::pair<std::string, std::string>> DescribeNet(const EngineNet& net, uint64_t bytes) {
  const Architecture& shape = net.architecture;
  std::vector<std::pair<std::string, std::string>> lines = {
      {"format", NameOf(FormatOf(shape.style))}, {"bytes", FormatValue(bytes)}};
  if (shape.is_stockfish()) {
    lines.emplace_back("description", Escape(net.description));
  } else {
    for (const auto& [name, value] : shape.ToHeader().architecture) {
      const bool concerns_engine = name != "style" && name != "factorizer" &&
                                   (name != "hidden-activation" || !shape.hidden.empty());
      if (concerns_engine && !value.empty()) lines.emplace_back(name, value);
    }
    for (const FileArray& array : net.layout.arrays) {
      const Shape lengths = array.tensor.ends_with(".bias") ? Shape{array.columns}
                                                            : Shape{array.rows(), array.columns};
      lines.emplace_back(array.tensor,
                         fmt::format("offset={} type={} shape={} scale={}", array.offset,
                                     NameOf(array.type), FormatShape(lengths), array.scale));
    }
    for (const FileMarker& marker : net.layout.markers) {
      lines.emplace_back(marker.name,
                         fmt::format("offset={} bytes={}", marker.offset, marker.bytes.size()));
    }
  }
  const EngineEvaluator evaluator(net);
  for (size_t i = 0; i < kCheckFens.size(); ++i) {
    const int score = evaluator.Evaluate(chess::ParseFen(kCheckFens[i]).position).score;
    lines.emplace_back(fmt::format("check-{}", i + 1), fmt::format("{} {}", score, kCheckFens[i]));
  }
  return lines;
}

}  // namespace hone::nnue
