#include "games/chunk_format.h"

#include <libdeflate.h>

#include <algorithm>
#include <memory>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"
#include "io/tfrecord.h"

namespace hone::games {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

// Field numbers, from TensorFlow's example.proto and feature.proto.
enum Field : uint32_t { kFeatures = 1, kEntry = 1, kName = 1, kFeature = 2, kValues = 1 };
template <class Number>
constexpr uint32_t kListOf = std::is_same_v<Number, float> ? 2 : 3;

constexpr int kCompressionLevel = 2;

void ForEachList(auto& features, const auto& visit) {
  visit("result", features.result);
  visit("mcts_values", features.mcts_values);
  visit("image_pieces_auxiliary", features.image_pieces_auxiliary);
  visit("policy_row_lengths", features.policy_row_lengths);
  visit("policy_indices", features.policy_indices);
  visit("policy_values", features.policy_values);
  visit("has_mcts_value", features.has_mcts_value);
}

// Calls `visit` with each message in the field.
void ForEachMessage(pbf_reader message, uint32_t field, const auto& visit) {
  while (message.next(field, pbf_wire_type::length_delimited)) visit(message.get_view());
}

// A writer may pack numbers or not.
template <class Number>
void ReadValues(pbf_reader list, std::vector<Number>& values) {
  while (list.next(kValues)) {
    const bool packed = list.has_wire_type(pbf_wire_type::length_delimited);
    if constexpr (std::is_same_v<Number, float>) {
      if (packed) {
        std::ranges::for_each(list.get_packed_float(), [&](float x) { values.push_back(x); });
      } else if (list.has_wire_type(pbf_wire_type::fixed32)) {
        values.push_back(list.get_float());
      } else {
        list.skip();
      }
    } else if (packed) {
      const protozero::data_view bytes = list.get_view();
      for (const char *next = bytes.data(), *end = next + bytes.size(); next != end;) {
        values.push_back(protozero::decode_varint(&next, end));
      }
    } else if (list.has_wire_type(pbf_wire_type::varint)) {
      values.push_back(list.get_int64());
    } else {
      list.skip();
    }
  }
}

void ReadEntry(protozero::data_view entry, GameFeatures& features) {
  std::string_view found;
  ForEachMessage(pbf_reader(entry), kName, [&](auto name) { found = {name.data(), name.size()}; });
  ForEachList(features, [&]<class Number>(std::string_view name, std::vector<Number>& values) {
    if (name != found) return;
    ForEachMessage(pbf_reader(entry), kFeature, [&](auto feature) {
      ForEachMessage(pbf_reader(feature), kListOf<Number>,
                     [&](auto list) { ReadValues(pbf_reader(list), values); });
    });
  });
}

// Not add_packed_int64, which appends byte by byte.
void AddVarints(pbf_writer& list, const std::vector<int64_t>& values) {
  const auto bytes =
      std::make_unique_for_overwrite<char[]>(values.size() * protozero::max_varint_length);
  size_t size = 0;
  for (const int64_t value : values) size += protozero::add_varint_to_buffer(&bytes[size], value);
  list.add_bytes(kValues, bytes.get(), size);
}

}  // namespace

bool GameFeatures::ValuesAreResults() const {
  for (size_t i = 0; i < mcts_values.size(); ++i) {
    if (mcts_values[i] != ResultForMover(static_cast<int>(result[0]), i)) return false;
  }
  return true;
}

GameFeatures FeaturesOf(const Game& game) {
  GameFeatures features;
  features.result = {static_cast<float>(game.result)};
  features.image_pieces_auxiliary.resize(game.plies.size() * kWordsPerPosition);
  auto* words = reinterpret_cast<uint64_t*>(features.image_pieces_auxiliary.data());
  chess::Position position = chess::Position::Start();
  for (size_t i = 0; i < game.plies.size(); ++i, words += kWordsPerPosition) {
    const Ply& ply = game.plies[i];
    if (i > 0) position.Play(game.plies[i - 1].move);
    WriteBlock({position, ply.repeated}, position.side_to_move(), words);
    WriteState(position, words + kBlockPlanes);
    features.mcts_values.push_back(ply.search_value.value_or(ResultForMover(game.result, i)));
    features.has_mcts_value.push_back(ply.search_value ? 1 : 0);
    features.policy_row_lengths.push_back(std::ssize(game.PolicyAt(i)));
  }
  for (const auto [move, share] : game.policy) {
    features.policy_indices.push_back(move);
    features.policy_values.push_back(share);
  }
  const int64_t unlike_default = features.ValuesAreResults() ? 1 : 0;
  if (std::ranges::count(features.has_mcts_value, unlike_default) == 0) {
    features.has_mcts_value.clear();
  }
  return features;
}

std::string ToRecord(const GameFeatures& features) {
  std::string bytes;
  {
    pbf_writer example(bytes);
    pbf_writer entries(example, kFeatures);
    ForEachList(features, [&]<class Number>(const char* name, const std::vector<Number>& values) {
      if (values.empty()) return;
      pbf_writer entry(entries, kEntry);
      entry.add_string(kName, name);
      pbf_writer feature(entry, kFeature);
      pbf_writer list(feature, kListOf<Number>);
      if constexpr (std::is_same_v<Number, float>) {
        list.add_packed_float(kValues, values.begin(), values.end());
      } else {
        AddVarints(list, values);
      }
    });
  }
  return FrameTfRecord(bytes);
}

void ParseExample(std::string_view example, GameFeatures& features) {
  ForEachList(features, [](std::string_view, auto& values) { values.clear(); });
  try {
    ForEachMessage(pbf_reader(example.data(), example.size()), kFeatures, [&](auto entries) {
      ForEachMessage(pbf_reader(entries), kEntry, [&](auto entry) { ReadEntry(entry, features); });
    });
  } catch (const protozero::exception& error) {
    Fail("expected a tf.train.Example, found a damaged protocol buffer ({})", error.what());
  }
}

std::string CompressRecords(std::string_view records) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(kCompressionLevel), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  // Left uninitialised, the pages that it does not reach take no memory.
  const size_t room = libdeflate_zlib_compress_bound(compressor.get(), records.size());
  const auto packed = std::make_unique_for_overwrite<char[]>(room);
  return {packed.get(), libdeflate_zlib_compress(compressor.get(), records.data(), records.size(),
                                                 packed.get(), room)};
}

}  // namespace hone::games
