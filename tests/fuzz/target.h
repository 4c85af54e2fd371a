#pragma once

// A fuzz target hands any bytes to a parser, and what that accepts to the code that trusts it.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "io/output.h"

namespace hone::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  // Inputs that `run` accepts.
  Seeds (*seeds)();
  // May throw hone::Error. Any other exception is a fault. It must never take a command, or a path
  // outside ScratchFolder, from its input.
  void (*run)(const std::string& bytes);
};

using Targets = std::map<std::string, Target>;

Targets ChessTargets();
Targets CursorTargets();
Targets GameTargets();
Targets GraphTargets();
Targets KaldiTargets();
Targets ModelTargets();
Targets PositionTargets();
const Targets& AllTargets();

Seeds PgnSeeds();

// No single allocation may be larger, for inputs of some kilobytes.
inline constexpr size_t kLargestAllocation = size_t{64} << 20;

void RunUntilRefused(const Target& target, const std::string& bytes);

// These two report a fault.
void Require(bool holds, const char* what);
void RequireSuccess(FunctionRef<void()> action);

const std::string& ScratchFolder();
// Writes a file there, and returns its path.
std::string AsFile(std::string_view bytes, const std::string& name = "input");
// The path of one of the files of tests/stored.
std::string StoredFile(const std::string& name);
std::string Written(FunctionRef<void(Output&)> write);

// An input of several parts, whose lengths a mutation may change.
std::string JoinParts(const std::vector<std::string>& parts);
std::vector<std::string> SplitParts(std::string_view bytes, size_t fewest);

// A safetensors file as parts, without the lengths, offsets and checksum that would stop most
// mutations at the door: lines of metadata, then `NAME TYPE LATER-DIMENSIONS` and data for each
// tensor.
std::string TakeApart(const std::string& safetensors);
std::string Assemble(const std::string& parts);

}  // namespace hone::fuzz
