#include "fuzz/target.h"

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "base/error.h"
#include "base/text.h"
#include "base/values.h"
#include "io/input.h"
#include "io/safetensors.h"
#include "support/testing.h"

namespace hone::fuzz {
namespace {

constexpr std::string_view kPartMark = "\n@@\n";

Tensor TensorOf(const std::string& title, std::string bytes) {
  std::vector<std::string_view> words = Split(title);
  words.resize(3);
  Tensor tensor = {{std::string(words[0]), {}, std::string(words[1])}, std::move(bytes)};
  ParseValue(words[2], tensor.shape);
  const int64_t element_bytes = tensor.dtype.ends_with("64") ? 8 : tensor.dtype == "U8" ? 1 : 4;
  const int64_t row_bytes = std::max<int64_t>(ElementCount(tensor.shape) * element_bytes, 1);
  tensor.shape.insert(tensor.shape.begin(), std::ssize(tensor.bytes) / row_bytes);
  return tensor;
}

}  // namespace

const Targets& AllTargets() {
  static const Targets all = [] {
    Targets targets;
    for (const auto group : {ChessTargets, CursorTargets, GameTargets, GraphTargets, KaldiTargets,
                             ModelTargets, PositionTargets}) {
      targets.merge(group());
    }
    return targets;
  }();
  return all;
}

void RunUntilRefused(const Target& target, const std::string& bytes) {
  try {
    target.run(bytes);
  } catch (const Error& error) {
    Require(*error.what() != '\0', "an error has a message");
  }
}

void Require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(fmt::format("expected that {}", what));
}

void RequireSuccess(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    throw std::logic_error(fmt::format("expected no error, found: {}", error.what()));
  }
}

const std::string& ScratchFolder() {
  static const testing::TempDir folder;
  return folder.path();
}

std::string AsFile(std::string_view bytes, const std::string& name) {
  std::string path = ScratchFolder() + "/" + name;
  RequireSuccess([&] { testing::WriteFile(path, bytes); });
  return path;
}

std::string StoredFile(const std::string& name) {
  static const testing::TempDir folder;
  if (folder.List().empty()) {
    const std::string archive = std::filesystem::absolute("tests/stored/format-1/files.tar.zst");
    testing::ShellOk(folder, "tar --zstd -xf " + ShellQuote(archive));
  }
  return folder / name;
}

std::string Written(FunctionRef<void(Output&)> write) {
  std::string bytes;
  Output output(&bytes);
  write(output);
  output.Flush();
  return bytes;
}

std::string JoinParts(const std::vector<std::string>& parts) { return Join(parts, kPartMark); }

std::vector<std::string> SplitParts(std::string_view bytes, size_t fewest) {
  std::vector<std::string> parts;
  for (size_t end; (end = bytes.find(kPartMark)) != bytes.npos;) {
    parts.emplace_back(bytes.substr(0, end));
    bytes.remove_prefix(end + kPartMark.size());
  }
  parts.emplace_back(bytes);
  parts.resize(std::max(parts.size(), fewest));
  return parts;
}

std::string TakeApart(const std::string& safetensors) {
  Input input("seed", safetensors);
  SafetensorsReader reader(input);
  std::vector<std::string> parts(1);
  for (const auto& [key, value] : reader.metadata()) parts[0] += fmt::format("{}={}\n", key, value);
  while (!reader.AtEnd()) {
    const Tensor tensor = reader.Next();
    parts.push_back(fmt::format("{} {} {}", tensor.name, tensor.dtype,
                                FormatValue(Shape(tensor.shape.begin() + 1, tensor.shape.end()))));
    parts.push_back(tensor.bytes);
  }
  return JoinParts(parts);
}

std::string Assemble(const std::string& parts) {
  const std::vector<std::string> pieces = SplitParts(parts, 1);
  Metadata metadata;
  for (const std::string_view line : Split(pieces[0], "\n")) {
    const size_t equals = line.find('=');
    metadata.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  std::vector<Tensor> tensors;
  for (size_t at = 2; at < pieces.size(); at += 2) {
    tensors.push_back(TensorOf(pieces[at - 1], pieces[at]));
  }
  std::vector<TensorView> views(tensors.size());
  std::ranges::transform(tensors, views.begin(), &Tensor::view);
  return Written([&](Output& output) { WriteSafetensors(output, metadata, views); });
}

}  // namespace hone::fuzz
