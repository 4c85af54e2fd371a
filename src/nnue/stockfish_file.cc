#include "nnue/stockfish_file.h"

#include <algorithm>
#include <array>
#include <bit>

namespace hone::nnue {
namespace {

// What tells the nets of the releases apart.
struct Release {
  std::string_view name;
  uint32_t version;
  uint32_t feature_hash;
  int width;

  uint32_t TransformerHash(int accumulator_width) const {
    return feature_hash ^ 2 * accumulator_width;
  }
};

constexpr uint32_t kVersion15 = 0x7AF32F20;
constexpr uint32_t kHalfKaHash = 0x7F234CB8;
constexpr Release kSupported = {"15.1", kVersion15, kHalfKaHash, 1024};
constexpr std::array kSupportedHidden = {16, 32};
constexpr std::array kReleases = {
    kSupported,
    Release{"16", kVersion15, kHalfKaHash, 1536},
    Release{"16.1", kVersion15, kHalfKaHash, 2560},
    Release{"17 or 17.1", kVersion15, kHalfKaHash, 3072},
    Release{"16.1 to 18 (the small net)", kVersion15, kHalfKaHash, 128},
    Release{"18", kVersion15, 0x8F234CB8, 1024},
    Release{"master", 0x6A448AFA, 0xCB685B13, 1024},
};

constexpr uint64_t kLengthOffset = 8;
constexpr uint64_t kDescriptionOffset = 12;
// The rows of a dense layer are filled up to a multiple of this.
constexpr int kDenseAlignment = 32;

Architecture SupportedShape() {
  return Architecture::Stockfish(kSupported.width,
                                 {kSupportedHidden.begin(), kSupportedHidden.end()});
}

uint32_t StackHash(const Architecture& net) {
  uint32_t hash = 0xEC42E90D ^ 2 * net.width;
  const std::vector<Architecture::Dense> layers = net.DenseLayers();
  for (const Architecture::Dense& layer : layers) {
    hash = (0xCC03DAE4 + layer.outputs) ^ std::rotr(hash, 1);
    if (&layer != &layers.back()) hash += 0x538D24C7;
  }
  return hash;
}

// The file has one plane for both kings. Within a bank the viewer's king can stand on one square
// only, which takes its row; every other square takes the row of the enemy king.
std::vector<int64_t> FoldedRowStarts(const Architecture& net, int columns) {
  const FeatureMap map = net.MakeFeatureMap();
  const int own_king = map.FirstRow(chess::kKing, false);
  const int enemy_king = map.FirstRow(chess::kKing, true);
  std::vector<int64_t> starts;
  for (int64_t bank = 0; bank < net.king_bucket_count(); ++bank) {
    const auto add = [&](int row) { starts.push_back((bank * kBankRows + row) * columns); };
    for (int row = 0; row < own_king; ++row) add(row);
    for (int square = 0; square < 64; ++square) {
      const bool is_own = map.mirror[square] == 0 && map.bank[square] == bank;
      add((is_own ? own_king : enemy_king) + square);
    }
  }
  return starts;
}

void AddWord(FileLayout& layout, std::string name, uint32_t word) {
  layout.AddMarker(std::move(name), {reinterpret_cast<const char*>(&word), sizeof word});
}

void AddStack(FileLayout& layout, const Architecture& net, int64_t bucket) {
  AddWord(layout, fmt::format("the hash of stack {}", bucket), StackHash(net));
  const std::vector<Architecture::Dense> layers = net.DenseLayers();
  for (const Architecture::Dense& layer : layers) {
    const bool is_first = &layer == &layers.front();
    const double sum_scale =
        &layer == &layers.back() ? net.eval_scale * kStockfishOutputUnits : net.qa * net.qb;
    const int64_t first_output = bucket * layer.outputs;
    layout.AddArray({.tensor = layer.name + ".bias",
                     .addend = is_first ? layer.name + ".shared_bias" : "",
                     .type = ElementType::kInt32,
                     .scale = sum_scale,
                     .row_starts = {first_output},
                     .columns = layer.outputs});
    layout.AddArray(
        {.tensor = layer.name + ".weight",
         .addend = is_first ? layer.name + ".shared_weight" : "",
         .type = ElementType::kInt8,
         .scale = sum_scale / net.qa,
         .row_starts = EvenlySpaced(layer.outputs, layer.inputs, first_output * layer.inputs),
         .columns = layer.inputs,
         .padding = (kDenseAlignment - layer.inputs % kDenseAlignment) % kDenseAlignment});
  }
}

void Require(const File& file, uint64_t end, std::string_view what) {
  if (*file.Size() >= end) return;
  Fail("{}, offset {}: expected {}, found the end of the file", file.name(), *file.Size(), what);
}

uint32_t ReadWord(const File& file, uint64_t offset, std::string_view what) {
  uint32_t word = 0;
  Require(file, offset + sizeof word, what);
  file.ReadAt(offset, &word, sizeof word);
  return word;
}

// Returns the description, after checking the release.
std::string ReadHeader(const File& file) {
  const uint32_t version = ReadWord(file, 0, "the version of a Stockfish net");
  if (!IsStockfishFile(file)) {
    Fail("{}, offset 0: expected version {:#010x} of Stockfish {}, found {:#010x}", file.name(),
         kSupported.version, kSupported.name, version);
  }
  const uint64_t length = ReadWord(file, kLengthOffset, "the length of the description");
  const uint64_t hash_offset = kDescriptionOffset + length;
  Require(file, hash_offset, fmt::format("a description of {} bytes", length));
  const uint32_t hash = ReadWord(file, hash_offset, "the hash of the features");
  for (const Release& release : kReleases) {
    const bool has_own_version = release.version != kSupported.version;
    if (release.name == kSupported.name || release.version != version) continue;
    if (!has_own_version && release.TransformerHash(release.width) != hash) continue;
    Fail(
        "{}, offset {}: expected {} {:#010x} of Stockfish {}, found {:#010x}: this is a net for "
        "Stockfish {}, which is not supported",
        file.name(), has_own_version ? 0 : hash_offset, has_own_version ? "version" : "hash",
        has_own_version ? kSupported.version : kSupported.TransformerHash(kSupported.width),
        kSupported.name, has_own_version ? version : hash, release.name);
  }
  std::string description(length, '\0');
  file.ReadAt(kDescriptionOffset, description.data(), length);
  return description;
}

void CheckFrame(const File& file, const FileLayout& layout) {
  const uint64_t size = *file.Size();
  for (const FileMarker& marker : layout.markers) {
    uint32_t expected = 0;
    if (marker.bytes.size() != sizeof expected || marker.offset + sizeof expected > size) continue;
    std::memcpy(&expected, marker.bytes.data(), sizeof expected);
    if (const uint32_t found = ReadWord(file, marker.offset, marker.name); found != expected) {
      Fail("{}, offset {}: expected {} of Stockfish {}, {:#010x}, found {:#010x}", file.name(),
           marker.offset, marker.name, kSupported.name, expected, found);
    }
  }
  Require(file, layout.size,
          fmt::format("more of {} ({} bytes in all)", layout.NameAt(size), layout.size));
  if (size > layout.size) {
    Fail("{}, offset {}: expected the end of the file, found {} more bytes", file.name(),
         layout.size, size - layout.size);
  }
}

}  // namespace

FileLayout StockfishLayout(const Architecture& net, const std::string& description) {
  const uint32_t transformer_hash = kSupported.TransformerHash(net.width);
  FileLayout layout;
  AddWord(layout, "the version", kSupported.version);
  AddWord(layout, "the hash of the architecture", StackHash(net) ^ transformer_hash);
  AddWord(layout, "the length of the description", description.size());
  layout.AddMarker("the description", description);
  AddWord(layout, "the hash of the features", transformer_hash);

  const auto add_table = [&](const std::string& name, ElementType type, double scale, int columns) {
    layout.AddArray({.tensor = name + ".weight",
                     .addend = net.factorizer ? name + ".factor" : "",
                     .type = type,
                     .scale = scale,
                     .row_starts = FoldedRowStarts(net, columns),
                     .columns = columns});
  };
  const double qa = net.qa;
  layout.AddArray(
      {.tensor = "features.bias", .type = ElementType::kInt16, .scale = qa, .columns = net.width});
  add_table("features", ElementType::kInt16, qa, net.width);
  add_table("psqt", ElementType::kInt32, net.eval_scale * kStockfishOutputUnits,
            net.output_buckets);
  for (int bucket = 0; bucket < net.output_buckets; ++bucket) AddStack(layout, net, bucket);
  return layout;
}

void CheckStockfishLoads(const Architecture& net, const std::string& file_name) {
  const Architecture supported = SupportedShape();
  if (net.width == supported.width && net.hidden == supported.hidden) return;
  Fail("{}: Stockfish {} loads only --width={} --hidden={}, found --width={} --hidden={}",
       file_name, kSupported.name, supported.width, FormatValue(supported.hidden), net.width,
       FormatValue(net.hidden));
}

bool IsStockfishFile(const File& file) {
  if (*file.Size() < sizeof(uint32_t)) return false;
  const uint32_t version = ReadWord(file, 0, "the version");
  return std::ranges::find(kReleases, version, &Release::version) != kReleases.end();
}

EngineNet ReadStockfishFile(const File& file) {
  EngineNet net{SupportedShape(), {}, {}, ReadHeader(file), file.name()};
  net.layout = StockfishLayout(net.architecture, net.description);
  CheckFrame(file, net.layout);
  net.bytes.resize(net.layout.size);
  file.ReadAt(0, net.bytes.data(), net.bytes.size());
  return net;
}

}  // namespace hone::nnue
