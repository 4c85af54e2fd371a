#pragma once

// The part of io/table_reader.h that does not depend on the type of the values.

#include <any>
#include <functional>
#include <memory>
#include <string>

#include "io/kaldi_names.h"
#include "io/kaldi_stream.h"

namespace hone {

using ValueReader = std::function<std::any(KaldiReader&)>;

struct TableEntry {
  std::string key;
  std::any value;
};

class TableEntries {
 public:
  virtual ~TableEntries() = default;
  virtual bool Next(TableEntry& entry) = 0;
};

class TableIndex {
 public:
  virtual ~TableIndex() = default;
  virtual const std::any* Find(const std::string& key) = 0;
};

std::unique_ptr<TableEntries> OpenTable(const ReadSpecifier& specifier, ValueReader read);
std::unique_ptr<TableIndex> IndexTable(const ReadSpecifier& specifier, const ValueReader& read);

class ArchiveEntries : public TableEntries {
 public:
  ArchiveEntries(const ReadSpecifier& specifier, ValueReader read);

  bool Next(TableEntry& entry) override;
  // `FILE:OFFSET` of the last value, or nothing if the archive is not a plain file.
  std::string LastPlace() const;

 private:
  bool Read(TableEntry& entry);

  std::unique_ptr<Input> input_;
  ValueReader read_;
  bool permissive_;
  bool ended_ = false;
  std::string last_key_;
  uint64_t last_offset_ = 0;
};

// Reads the values that the lines of a script name.
class PlaceReader {
 public:
  PlaceReader(const ReadSpecifier& specifier, ValueReader read);

  // `place` is an rxfilename, perhaps with a range. Empty if it cannot be read and `p` was given.
  std::any Read(const std::string& key, std::string_view place);

 private:
  std::any ReadWhole(const std::string& key, const ReadName& name);

  std::string table_;
  ValueReader read_;
  bool permissive_;
  // The next line most likely points into the same archive.
  std::unique_ptr<Input> archive_;
};

}  // namespace hone
