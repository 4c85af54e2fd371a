#include "train/checkpoint.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "io/input.h"
#include "train/checkpoint_folder.h"
#include "train/host_view.h"
#include "train/trainer_options.h"

namespace hone {
namespace {

using Json = nlohmann::json;

std::string StateName(std::string_view name) {
  return std::string(kTrainingStatePrefix) + std::string(name);
}

// The host's values are JSON in a tensor, since the file's checksum does not cover the metadata.
std::string RecordName() { return StateName("record"); }

struct Contents {
  OptionValues identity;
  OptionValues values;
  std::vector<std::string> missing;
};

// Uploads every tensor that fits, and so may leave a mixture behind when it fails.
Contents ReadInto(const std::string& path, const RunState& run) {
  std::map<std::string, SavedState::Array> places;
  for (const SavedState::Array& array : run.saved.arrays) places[StateName(array.name)] = array;
  for (const Segment& segment : run.parameters.layout.segments()) {
    SavedState::Array& place = places[segment.name];
    place.device = &run.device;
    place.data = run.parameters.weights.data() + segment.offset;
    place.bytes = segment.size * sizeof(float);
  }
  Input input(path);
  SafetensorsReader reader(input);
  ModelHeader::FromMetadata(reader.metadata(), path);
  std::string record;
  while (!reader.AtEnd()) {
    const Tensor tensor = reader.Next();
    if (tensor.name == RecordName()) record = tensor.bytes;
    const auto place = places.find(tensor.name);
    if (place == places.end() || place->second.bytes != tensor.bytes.size()) continue;
    place->second.device->Upload(place->second.data, tensor.bytes.data(), tensor.bytes.size());
    places.erase(place);
  }
  Contents contents;
  try {
    const Json parsed = Json::parse(record);
    contents.identity = parsed.at("identity");
    contents.values = parsed.at("values");
  } catch (const Json::exception&) {
    Fail("{}: expected a checkpoint, found no readable tensor {}", path, RecordName());
  }
  for (const auto& [name, place] : places) contents.missing.push_back(name);
  return contents;
}

std::string ToText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void CheckSameRun(const std::string& path, OptionValues before, const OptionValues& identity) {
  OptionValues now = Json::parse(ToText(identity));
  ExcuseOtherRanks(before, now);
  for (const auto& [name, value] : before) now.try_emplace(name);
  const auto shown = [](const std::string& value) { return value.empty() ? "unset" : value; };
  std::vector<std::string> changes;
  for (const auto& [name, value] : now) {
    if (before[name] == value) continue;
    changes.push_back(
        fmt::format("{} was {} and is now {}", name, shown(before[name]), shown(value)));
  }
  if (changes.empty()) return;
  Fail(
      "{} is from a run with other settings: {}. Restore them to carry on. Or begin a new run, "
      "with another output or --checkpoint-dir, from this checkpoint as the starting model. Or "
      "start afresh with "
      "--resume=false, which deletes that run's checkpoints",
      path, Join(changes, "; "));
}

// Some of the values are the leader's alone.
void Adopt(const std::string& path, const Contents& contents, RunState& run) {
  CheckSameRun(path, contents.identity, run.identity);
  if (!contents.missing.empty()) {
    Fail("{}: expected tensors {}, found none that fit", path, Join(contents.missing, ", "));
  }
  for (const auto& [name, text] : contents.values) {
    if (!text.empty() && run.saved.values.Find(name) != nullptr) run.saved.values.Set(name, text);
  }
}

}  // namespace

void WriteCheckpoint(const std::string& path, const RunState& run) {
  std::deque<HostView> views;
  std::vector<TensorView> tensors;
  const HostView& weights = views.emplace_back(run.device, run.parameters.weights);
  for (const Segment& segment : run.parameters.layout.segments()) {
    if (!std::ranges::all_of(weights[segment], [](float value) { return std::isfinite(value); })) {
      Fail("tensor {} is not finite, so {} is not written", segment.name, path);
    }
    tensors.push_back({{segment.name, segment.shape}, weights[segment].data()});
  }
  for (const Tensor& tensor : run.untrained) tensors.push_back(tensor.view());
  for (const SavedState::Array& array : run.saved.arrays) {
    const auto length =
        static_cast<int64_t>(array.bytes / (array.holds_floats ? sizeof(float) : 1));
    tensors.push_back({{StateName(array.name), {length}, array.holds_floats ? "F32" : "U8"},
                       views.emplace_back(*array.device, array.data, array.bytes).data()});
  }
  const std::string record =
      ToText({{"identity", run.identity}, {"values", run.saved.values.Values()}});
  tensors.push_back({{RecordName(), {std::ssize(record)}, "U8"}, record.data()});
  Output output(path, IfExists::kReplace);
  WriteSafetensors(output, run.header.ToMetadata(), std::move(tensors));
  output.CommitDurably();
}

void LoadCheckpoint(const std::string& path, RunState& run) {
  Adopt(path, ReadInto(path, run), run);
}

std::optional<std::string> LoadCheckpoint(const CheckpointFolder& folder, RunState& run) {
  const auto paths = folder.List();
  if (paths.empty()) return std::nullopt;
  for (const auto& [step, path] : paths) {
    Contents contents;
    try {
      contents = ReadInto(path, run);
    } catch (const Error& error) {
      Warn("Passing over a damaged checkpoint: {}", error.what());
      continue;
    }
    Adopt(path, contents, run);
    return path;
  }
  Fail("every checkpoint in {} is damaged; --resume=false starts afresh", folder.path());
}

}  // namespace hone
