#pragma once

// Kaldi's names for files and for tables.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/input.h"

namespace hone {

// Whether `text` is meant as a table, such as `ark:FILE`, and not as the name of a file.
bool IsSpecifier(std::string_view text);

// An rxfilename: what Input takes, or `FILE:OFFSET`.
struct ReadName {
  std::string source;
  std::optional<uint64_t> offset = {};

  static ReadName Parse(std::string_view text);
  std::unique_ptr<Input> Open() const;
};

// Turns a wxfilename into a name for Output.
std::string ParseWriteName(std::string_view text);

// An rspecifier.
struct ReadSpecifier {
  ReadName name;
  bool script = false;
  bool sorted = false;
  bool called_sorted = false;
  bool once = false;
  bool permissive = false;
  bool background = false;

  // Also takes a plain name: that of a script if it ends in `.scp`, and otherwise of an archive.
  static ReadSpecifier Parse(std::string_view text);
};

// A wspecifier: `ark:FILE`, `ark,scp:FILE,SCRIPT` or `scp:SCRIPT`.
struct WriteSpecifier {
  // Empty if an existing script names a file for each key.
  std::string archive;
  // Empty if there is none.
  std::string script = {};
  bool binary = true;
  bool flush = false;
  bool permissive = false;

  static WriteSpecifier Parse(std::string_view text);
};

// Whether `text` is not empty and has no spaces or control characters.
bool IsKey(std::string_view text);
// Makes a key of any text that is not empty, by writing spaces, control characters and `%` as %XX.
std::string ArchiveKey(std::string_view text);

// Reads the next line of a script. False at the end.
bool ReadScriptLine(Input& script, std::string& key, std::string& name);

}  // namespace hone
