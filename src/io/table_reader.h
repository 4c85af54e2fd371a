#pragma once

// Kaldi's tables, read in order or by key. The function that reads one object gives the type:
//
//   TableReader features(rspecifier, ReadMatrix);
//   TableLookup speakers(utt2spk, ReadWord);
//   while (features.Next()) Use(features.value(), speakers.Find(features.key()));

#include <any>
#include <memory>
#include <string>
#include <string_view>

#include "io/kaldi_matrix.h"
#include "io/table_entries.h"
#include "io/table_values.h"

namespace hone {

template <class Value>
class TableReader {
 public:
  TableReader(const ReadSpecifier& specifier, Value (*read)(KaldiReader&))
      : entries_(OpenTable(specifier, read)) {}
  TableReader(std::string_view rspecifier, Value (*read)(KaldiReader&))
      : TableReader(ReadSpecifier::Parse(rspecifier), read) {}

  // False at the end. Damage and a failed command throw, unless the specifier has `p`.
  bool Next() { return entries_->Next(entry_); }
  const std::string& key() const { return entry_.key; }
  // May be moved from.
  Value& value() { return std::any_cast<Value&>(entry_.value); }

 private:
  std::unique_ptr<TableEntries> entries_;
  TableEntry entry_;
};

// Of a script or a plain file it keeps only the keys and their places. Of a pipe or a `.gz` file
// it keeps the values that it has passed, except those that `cs` and `o` let it drop.
template <class Value>
class TableLookup {
 public:
  TableLookup(std::string_view rspecifier, Value (*read)(KaldiReader&))
      : index_(IndexTable(ReadSpecifier::Parse(rspecifier), read)) {}

  // Null if the table lacks the key. Valid until the next call.
  const Value* Find(const std::string& key) { return std::any_cast<Value>(index_->Find(key)); }

 private:
  std::unique_ptr<TableIndex> index_;
};

}  // namespace hone
