#include "io/table_entries.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "io/matrix_range.h"
#include "io/read_ahead.h"

namespace hone {
namespace {

// Empty at the end.
std::string ReadKey(Input& input) {
  const std::string_view start = input.offset() == 0 ? input.Peek() : "";
  input.Skip(start.size() - WithoutByteOrderMark(start).size());
  KaldiReader reader(input);
  if (reader.binary()) reader.Fail("expected a table, found a single object without a key");
  std::string key = reader.PeekToken();
  if (key.empty()) return key;
  if (!IsKey(key)) reader.FailExpecting("a key");
  input.Skip(key.size());
  if (input.AtEnd()) reader.FailExpecting(fmt::format("a value for the key {}", key));
  // A newline belongs to the value, which it may end.
  if (!input.Peek().starts_with('\n')) input.Skip(1);
  return key;
}

class ScriptEntries : public TableEntries {
 public:
  ScriptEntries(const ReadSpecifier& specifier, ValueReader read)
      : script_(specifier.name.Open()), places_(specifier, std::move(read)) {}

  bool Next(TableEntry& entry) override {
    for (std::string place; ReadScriptLine(*script_, entry.key, place);) {
      entry.value = places_.Read(entry.key, place);
      if (entry.value.has_value()) return true;
    }
    return false;
  }

 private:
  std::unique_ptr<Input> script_;
  PlaceReader places_;
};

class BackgroundEntries : public TableEntries {
 public:
  explicit BackgroundEntries(std::unique_ptr<TableEntries> entries)
      : entries_(std::move(entries)),
        ahead_([this](TableEntry& entry) { return entries_->Next(entry); }, 1) {}

  bool Next(TableEntry& entry) override { return ahead_.Next(entry); }

 private:
  std::unique_ptr<TableEntries> entries_;
  ReadAhead<TableEntry> ahead_;
};

}  // namespace

std::unique_ptr<TableEntries> OpenTable(const ReadSpecifier& specifier, ValueReader read) {
  std::unique_ptr<TableEntries> entries;
  if (specifier.script) {
    entries = std::make_unique<ScriptEntries>(specifier, std::move(read));
  } else {
    entries = std::make_unique<ArchiveEntries>(specifier, std::move(read));
  }
  if (!specifier.background) return entries;
  return std::make_unique<BackgroundEntries>(std::move(entries));
}

ArchiveEntries::ArchiveEntries(const ReadSpecifier& specifier, ValueReader read)
    : input_(specifier.name.Open()), read_(std::move(read)), permissive_(specifier.permissive) {}

bool ArchiveEntries::Read(TableEntry& entry) {
  entry.key = ReadKey(*input_);
  if (entry.key.empty()) return false;
  last_offset_ = input_->offset();
  KaldiReader reader(*input_, entry.key);
  entry.value = read_(reader);
  last_key_ = entry.key;
  return true;
}

bool ArchiveEntries::Next(TableEntry& entry) {
  try {
    ended_ = ended_ || !Read(entry);
  } catch (const Error& error) {
    std::string problem = error.what();
    if (!last_key_.empty()) problem += fmt::format(" (the last whole entry is {})", last_key_);
    if (!permissive_) throw Error(problem, error.where());
    Warn("the table ends here, as its option p allows: {}", problem);
    ended_ = true;
  }
  return !ended_;
}

std::string ArchiveEntries::LastPlace() const {
  return input_->size() ? fmt::format("{}:{}", input_->name(), last_offset_) : "";
}

PlaceReader::PlaceReader(const ReadSpecifier& specifier, ValueReader read)
    : table_(specifier.name.source), read_(std::move(read)), permissive_(specifier.permissive) {}

std::any PlaceReader::ReadWhole(const std::string& key, const ReadName& name) {
  if (name.offset) {
    if (!archive_ || archive_->name() != name.source) archive_ = name.Open();
    archive_->Seek(*name.offset);
    KaldiReader reader(*archive_, key);
    return read_(reader);
  }
  const std::unique_ptr<Input> input = name.Open();
  KaldiReader reader(*input, key);
  std::any value;
  const bool keyed = !reader.binary() && reader.PeekToken() == key;
  try {
    value = read_(reader);
  } catch (const Error& error) {
    if (!keyed && !name.source.ends_with(".ark")) throw;
    Fail("{} (a value in an archive needs its offset, as in FILE:123)", error.what());
  }
  // Only the end tells whether a command has succeeded.
  while (!input->size() && !input->AtEnd()) input->Skip(input->Peek().size());
  return value;
}

std::any PlaceReader::Read(const std::string& key, std::string_view place) {
  try {
    const size_t bracket = place.ends_with(']') ? place.rfind('[') : std::string_view::npos;
    std::any value = ReadWhole(key, ReadName::Parse(place.substr(0, bracket)));
    if (bracket == std::string_view::npos) return value;
    const auto* matrix = std::any_cast<DenseMatrix>(&value);
    if (matrix == nullptr) Fail("only a matrix can have a range, found {}", Excerpt(place));
    return CutRange(*matrix, place.substr(bracket), key);
  } catch (const Error& error) {
    const std::string problem = fmt::format("{}, entry {}: {}", table_, key, error.what());
    if (!permissive_) throw Error(problem, error.where());
    Warn("leaving out an entry, as the table's option p allows: {}", problem);
    return {};
  }
}

}  // namespace hone
