#include "nnue/stockfish_file.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/fault_in.h"
#include "nnue/leb128.h"

namespace hone::nnue {
namespace {

constexpr uint32_t kHalfKaHash = 0x7F234CB8;
constexpr std::array kStyles = {Style::kStockfish, Style::kStockfishMaster};

// These have the version of 15.1, and are known only so that they can be named.
struct OtherRelease {
  std::string_view name;
  uint32_t feature_hash;
  int width;
};
constexpr std::array kOtherReleases = {
    OtherRelease{"16", kHalfKaHash, 1536},
    OtherRelease{"16.1", kHalfKaHash, 2560},
    OtherRelease{"17 or 17.1", kHalfKaHash, 3072},
    OtherRelease{"16.1 to 18 (the small net)", kHalfKaHash, 128},
    OtherRelease{"18", 0x8F234CB8, 1024},
};

constexpr uint64_t kLengthOffset = 8;
constexpr uint64_t kDescriptionOffset = 12;
// The rows of a dense layer are filled up to a multiple of this.
constexpr int kDenseAlignment = 32;

Architecture EngineShape(Style style) {
  const Release& release = Architecture::Stockfish(0, {}, style).release();
  return Architecture::Stockfish(release.width, {release.hidden.begin(), release.hidden.end()},
                                 style);
}

std::optional<Architecture> ShapeOfVersion(uint32_t version) {
  for (const Style style : kStyles) {
    if (Architecture net = EngineShape(style); net.release().version == version) return net;
  }
  return std::nullopt;
}

uint32_t TransformerHash(const Architecture& net) {
  uint32_t hash = 0;
  for (const RelationSet& set : net.release().relations) hash = std::rotl(hash, 1) ^ set.hash;
  return std::rotl(hash, 1) ^ kHalfKaHash ^ 2 * net.width;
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

void AddFeatures(FileLayout& layout, const Architecture& net) {
  const Release& release = net.release();
  const double one = release.accumulator_one;
  const double psqt_one = net.eval_scale * kStockfishOutputUnits;
  const auto add = [&](const std::string& tensor, const std::string& factor, ElementType type,
                       double scale, std::vector<int64_t> row_starts, int columns) {
    layout.AddArray({.tensor = tensor,
                     .addend = net.factorizer ? factor : "",
                     .type = type,
                     .scale = scale,
                     .row_starts = std::move(row_starts),
                     .columns = columns,
                     .compressed = release.compressed && type != ElementType::kInt8});
  };
  const int width = net.width;
  const int buckets = net.output_buckets;
  add("features.bias", "", ElementType::kInt16, one, {0}, width);
  int64_t first = 0;
  for (const RelationSet& set : release.relations) {
    add("relations.weight", "", ElementType::kInt8, one,
        EvenlySpaced(set.rows, width, first * width), width);
    add("relation_psqt.weight", "", ElementType::kInt32, psqt_one,
        EvenlySpaced(set.rows, buckets, first * buckets), buckets);
    first += set.rows;
  }
  add("features.weight", "features.factor", ElementType::kInt16, one, FoldedRowStarts(net, width),
      width);
  add("psqt.weight", "psqt.factor", ElementType::kInt32, psqt_one, FoldedRowStarts(net, buckets),
      buckets);
}

void AddStack(FileLayout& layout, const Architecture& net, int64_t bucket) {
  AddWord(layout, fmt::format("the hash of stack {}", bucket), StackHash(net));
  const std::vector<Architecture::Dense> layers = net.DenseLayers();
  for (const Architecture::Dense& layer : layers) {
    const bool is_first = &layer == &layers.front();
    const size_t index = &layer - layers.data();
    const int64_t first_output = bucket * layer.outputs;
    layout.AddArray({.tensor = layer.name + ".bias",
                     .addend = is_first ? layer.name + ".shared_bias" : "",
                     .type = ElementType::kInt32,
                     .scale = static_cast<double>(net.release().sum_scales[index]),
                     .row_starts = {first_output},
                     .columns = layer.outputs});
    layout.AddArray(
        {.tensor = layer.name + ".weight",
         .addend = is_first ? layer.name + ".shared_weight" : "",
         .type = ElementType::kInt8,
         .scale = net.release().WeightScale(index),
         .row_starts = EvenlySpaced(layer.outputs, layer.inputs, first_output * layer.inputs),
         .columns = layer.inputs,
         .padding = (kDenseAlignment - layer.inputs % kDenseAlignment) % kDenseAlignment});
  }
}

uint32_t ReadWord(const File& file, uint64_t offset, std::string_view what) {
  uint32_t word = 0;
  RequireBytes(file, offset + sizeof word, what);
  file.ReadAt(offset, &word, sizeof word);
  return word;
}

void RefuseOtherReleases(const File& file, const Architecture& net, uint64_t hash_offset) {
  const uint32_t hash = ReadWord(file, hash_offset, "the hash of the features");
  for (const OtherRelease& other : kOtherReleases) {
    if (hash != (other.feature_hash ^ 2 * other.width)) continue;
    Fail(
        "{}, offset {}: expected hash {:#010x} of Stockfish {}, found {:#010x}: this is a net for "
        "Stockfish {}, which is not supported",
        file.name(), hash_offset, TransformerHash(net), net.release().name, hash, other.name);
  }
}

// A net without its bytes.
EngineNet ReadHeader(const File& file) {
  const uint32_t version = ReadWord(file, 0, "the version of a Stockfish net");
  const std::optional<Architecture> shape = ShapeOfVersion(version);
  if (!shape) {
    Fail(
        "{}, offset 0: expected version {:#010x} of Stockfish {} or {:#010x} of {}, found {:#010x}",
        file.name(), kRelease15.version, kRelease15.name, kReleaseMaster.version,
        kReleaseMaster.name, version);
  }
  const uint64_t length = ReadWord(file, kLengthOffset, "the length of the description");
  RequireBytes(file, kDescriptionOffset + length, fmt::format("a description of {} bytes", length));
  RefuseOtherReleases(file, *shape, kDescriptionOffset + length);
  std::string description(length, '\0');
  file.ReadAt(kDescriptionOffset, description.data(), length);
  return {*shape, StockfishLayout(*shape, description), {}, description, file.name()};
}

// These append a part of the file to net.bytes, and return where it ends in the file.
uint64_t ReadMarker(const FileMarker& marker, const File& file, uint64_t offset, EngineNet& net) {
  if (uint32_t expected = 0; marker.bytes.size() == sizeof expected) {
    std::memcpy(&expected, marker.bytes.data(), sizeof expected);
    if (const uint32_t found = ReadWord(file, offset, marker.name); found != expected) {
      Fail("{}, offset {}: expected {} of Stockfish {}, {:#010x}, found {:#010x}", file.name(),
           offset, marker.name, net.architecture.release().name, expected, found);
    }
  }
  net.bytes += marker.bytes;
  return offset + marker.bytes.size();
}

uint64_t ReadArray(const FileArray& array, const File& file, uint64_t offset, EngineNet& net) {
  if (array.compressed) return ReadCompressed(array, file, offset, net.bytes);
  const uint64_t size = array.end() - array.offset;
  RequireBytes(file, offset + size, "more of " + array.tensor);
  net.bytes.resize(array.end());
  file.ReadAt(offset, &net.bytes[array.offset], size);
  return offset + size;
}

}  // namespace

FileLayout StockfishLayout(const Architecture& net, const std::string& description) {
  FileLayout layout;
  AddWord(layout, "the version", net.release().version);
  AddWord(layout, "the hash of the architecture", StackHash(net) ^ TransformerHash(net));
  AddWord(layout, "the length of the description", description.size());
  layout.AddMarker("the description", description);
  AddWord(layout, "the hash of the features", TransformerHash(net));
  AddFeatures(layout, net);
  for (int bucket = 0; bucket < net.output_buckets; ++bucket) AddStack(layout, net, bucket);
  return layout;
}

void CheckStockfishLoads(const Architecture& net, const std::string& file_name) {
  const Architecture supported = EngineShape(net.style);
  if (net.width == supported.width && net.hidden == supported.hidden) return;
  Fail("{}: Stockfish {} loads only --width={} --hidden={}, found --width={} --hidden={}",
       file_name, net.release().name, supported.width, FormatValue(supported.hidden), net.width,
       FormatValue(net.hidden));
}

bool IsStockfishFile(const File& file) {
  return *file.Size() >= sizeof(uint32_t) && ShapeOfVersion(ReadWord(file, 0, "the version"));
}

EngineNet ReadStockfishFile(const File& file) { return ReadStockfishBody(ReadHeader(file), file); }

EngineNet ReadStockfishBody(EngineNet net, const File& file) {
  // No number shrinks to less than a quarter.
  ReserveHugePages(net.bytes, std::min(net.layout.size, 4 * *file.Size()));
  FaultInOnAllThreads(net.bytes.data(), std::min(net.layout.size, *file.Size()));
  uint64_t offset = 0;
  auto marker = net.layout.markers.begin();
  for (const FileArray& array : net.layout.arrays) {
    while (net.bytes.size() < array.offset) offset = ReadMarker(*marker++, file, offset, net);
    offset = ReadArray(array, file, offset, net);
  }
  if (*file.Size() > offset) {
    Fail("{}, offset {}: expected the end of the file, found {} more bytes", file.name(), offset,
         *file.Size() - offset);
  }
  return net;
}

std::string Compress(const EngineNet& net) {
  std::string file;
  ReserveHugePages(file, net.bytes.size());
  uint64_t done = 0;
  for (const FileArray& array : net.layout.arrays) {
    if (!array.compressed) continue;
    file.append(net.bytes, done, array.offset - done);
    AppendCompressed(array, net.bytes, file);
    done = array.end();
  }
  file.append(net.bytes, done);
  return file;
}

}  // namespace hone::nnue
