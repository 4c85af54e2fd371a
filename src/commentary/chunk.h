#pragma once

// ChessCoach's commentary chunks, and the folder that holds them.

#include <optional>
#include <string>
#include <vector>

#include "commentary/move_planes.h"

namespace hone {
class Input;
}

namespace hone::commentary {

enum Part : int { kTraining, kValidation, kParts };

inline constexpr const char* kPartFolders[kParts] = {"Training", "Validation"};
inline constexpr const char* kVocabularyFile = "tokenizer.model";

struct Examples {
  std::vector<MovePlanes> moves;
  std::vector<std::string> comments;

  int64_t size() const { return std::ssize(moves); }
  void Add(const MovePlanes& move, std::string comment) {
    moves.push_back(move);
    comments.push_back(std::move(comment));
  }
};

std::string ToChunk(const Examples& examples);

// Goes by the content, which it has `input` unpack. Call it before the first read.
bool HoldsChunk(Input& input);
// Overwrites `examples` with those of the next record. False at the end.
bool ReadExamples(Input& input, Examples& examples);

struct DataFile {
  std::string name;
  // Known for a file that lies in one of kPartFolders.
  std::optional<Part> part = {};
};

// Replaces each folder by the chunks in it and in its parts, in the order of their names.
// `with_pgn` adds the PGN files that lie directly in it.
std::vector<DataFile> ListDataFiles(const std::vector<std::string>& names, bool with_pgn = false);

}  // namespace hone::commentary
