#include "games/chunk_format.h"

#include <libdeflate.h>

#include <algorithm>
#include <memory>

#include "io/tf_example.h"
#include "io/tfrecord.h"

namespace hone::games {
namespace {

// On games level 2 takes 1.4 times as long, and packs no better.
constexpr int kCompressionLevel = 1;

void ForEachList(auto& features, const auto& visit) {
  visit("result", features.result);
  visit("mcts_values", features.mcts_values);
  visit("image_pieces_auxiliary", features.image_pieces_auxiliary);
  visit("policy_row_lengths", features.policy_row_lengths);
  visit("policy_indices", features.policy_indices);
  visit("policy_values", features.policy_values);
  visit("has_mcts_value", features.has_mcts_value);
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
  ExampleWriter example;
  ForEachList(features, [&](std::string_view name, const auto& values) {
    if (!values.empty()) example.Add(name, values);
  });
  return FrameTfRecord(example.bytes());
}

void ParseExample(std::string_view example, GameFeatures& features) {
  ForEachList(features, [&](std::string_view name, auto& values) {
    values.clear();
    ReadFeature(example, name, values);
  });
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
