#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/output.h"

namespace hone {

// Kaldi's wspecifier: `ark:FILE`, `ark,t:FILE` or `ark,scp:FILE,SCRIPT`.
struct WriteSpecifier {
  std::string archive;
  // Empty if none is wanted.
  std::string script = {};
  bool binary = true;

  // Whether `text` is meant as one, and not as the name of a file.
  static bool IsOne(std::string_view text);
  static WriteSpecifier Parse(std::string_view text);
};

// Writes a Kaldi archive, and the script that points into it. Neither appears before Commit.
class ArchiveWriter {
 public:
  explicit ArchiveWriter(const WriteSpecifier& specifier, IfExists if_exists = IfExists::kReplace);

  // Starts an entry. The caller writes its object, in binary with the mark `\0B` if it has one.
  Output& Begin(std::string_view key);
  void WriteVector(std::string_view key, std::span<const float> values);
  void Commit();

  bool binary() const { return specifier_.binary; }

 private:
  WriteSpecifier specifier_;
  Output archive_;
  std::unique_ptr<Output> script_;
};

// Makes a key of any text that is not empty, by writing spaces, control characters and `%` as %XX.
std::string ArchiveKey(std::string_view text);

}  // namespace hone
