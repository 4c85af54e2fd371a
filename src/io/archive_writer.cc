#include "io/archive_writer.h"

#include "base/error.h"
#include "base/text.h"

namespace hone {

ArchiveWriter::ArchiveWriter(const WriteSpecifier& specifier, IfExists if_exists)
    : specifier_(specifier), if_exists_(if_exists), replaced_(specifier.archive) {
  if (!specifier.archive.empty()) {
    archive_ = std::make_unique<Output>(specifier.archive, if_exists);
    if (!specifier.script.empty()) script_ = std::make_unique<Output>(specifier.script, if_exists);
    return;
  }
  const std::unique_ptr<Input> script = ReadName::Parse(specifier.script).Open();
  for (std::string key, name; ReadScriptLine(*script, key, name);) {
    if (!file_of_key_.emplace(key, ParseWriteName(name)).second) {
      Fail("{}: expected each key once, found {} again", script->name(), key);
    }
  }
}

void ArchiveWriter::Write(std::string_view key, FunctionRef<void(KaldiWriter&)> write) {
  if (!archive_) return WriteOwnFile(key, write);
  replaced_.RequireUnread();
  if (!IsKey(key)) {
    Fail("{}: expected a key without white space, found {}", archive_->name(), Excerpt(key));
  }
  KaldiWriter writer(*archive_, specifier_.binary);
  writer.Token(key);
  const uint64_t offset = archive_->offset();
  write(writer);
  if (script_) script_->Write(fmt::format("{} {}:{}\n", key, specifier_.archive, offset));
  if (specifier_.flush) archive_->Flush();
  if (specifier_.flush && script_) script_->Flush();
}

void ArchiveWriter::WriteOwnFile(std::string_view key, FunctionRef<void(KaldiWriter&)> write) {
  const auto found = file_of_key_.find(key);
  if (found == file_of_key_.end()) {
    if (specifier_.permissive) return;
    Fail("{}: expected a line for the key {}, found none", specifier_.script, Excerpt(key));
  }
  Output output(found->second, if_exists_);
  KaldiWriter writer(output, specifier_.binary);
  write(writer);
  output.Commit();
}

void ArchiveWriter::WriteVector(std::string_view key, std::span<const float> values) {
  Write(key, [&](KaldiWriter& writer) {
    writer.Mark();
    hone::WriteVector(writer, values);
  });
}

void ArchiveWriter::WriteMatrix(std::string_view key, const DenseMatrix& matrix) {
  Write(key, [&](KaldiWriter& writer) {
    writer.Mark();
    hone::WriteMatrix(writer, matrix);
  });
}

void ArchiveWriter::Commit() {
  replaced_.RequireUnread();
  // A full disk must not leave a new archive with the old script.
  if (script_) script_->Flush();
  if (archive_) archive_->Commit();
  if (script_) script_->Commit();
}

}  // namespace hone
