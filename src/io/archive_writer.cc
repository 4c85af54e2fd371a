#include "io/archive_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "io/input.h"

namespace hone {
namespace {

bool FitsInKey(unsigned char byte) { return byte > ' ' && byte != 0x7f; }

std::vector<std::string_view> OptionsOf(std::string_view text) {
  const size_t colon = text.find(':');
  return Split(text.substr(0, colon == std::string_view::npos ? 0 : colon), ", ");
}

}  // namespace

bool WriteSpecifier::IsOne(std::string_view text) {
  return std::ranges::any_of(
      OptionsOf(text), [](std::string_view option) { return option == "ark" || option == "scp"; });
}

WriteSpecifier WriteSpecifier::Parse(std::string_view text) {
  WriteSpecifier specifier = {std::string(text.substr(text.find(':') + 1))};
  std::string tables;
  for (const std::string_view option : OptionsOf(text)) {
    if (option == "t" || option == "b") {
      specifier.binary = option == "b";
    } else if (option != "nf") {
      tables.append(option).append(",");
    }
  }
  const size_t comma = specifier.archive.find(',');
  if (tables == "ark,scp," && comma != std::string::npos && comma + 1 < specifier.archive.size()) {
    specifier.script = specifier.archive.substr(comma + 1);
    specifier.archive.resize(comma);
    namespace fs = std::filesystem;
    if (!IsPlainFileName(specifier.archive) || fs::path(specifier.archive).lexically_normal() ==
                                                   fs::path(specifier.script).lexically_normal()) {
      FailUsage("{}: a script can only point into another, plain file", Excerpt(text));
    }
  } else if (tables != "ark," || Trim(text) != text) {
    FailUsage("expected ark:FILE, ark,t:FILE or ark,scp:FILE,SCRIPT, found {}", Excerpt(text));
  }
  if (specifier.archive.empty()) specifier.archive = std::string("-");
  return specifier;
}

ArchiveWriter::ArchiveWriter(const WriteSpecifier& specifier, IfExists if_exists)
    : specifier_(specifier), archive_(specifier.archive, if_exists) {
  if (!specifier.script.empty()) script_ = std::make_unique<Output>(specifier.script, if_exists);
}

Output& ArchiveWriter::Begin(std::string_view key) {
  if (key.empty() || !std::ranges::all_of(key, FitsInKey)) {
    Fail("{}: expected a key without white space, found {}", archive_.name(), Excerpt(key));
  }
  archive_.Write(key);
  archive_.Write(" ");
  if (script_)
    script_->Write(fmt::format("{} {}:{}\n", key, specifier_.archive, archive_.offset()));
  return archive_;
}

void ArchiveWriter::WriteVector(std::string_view key, std::span<const float> values) {
  Output& output = Begin(key);
  if (!binary()) {
    output.Write(fmt::format(" [ {:.7g}{}]\n", fmt::join(values, " "), values.empty() ? "" : " "));
    return;
  }
  constexpr char kStart[] = {'\0', 'B', 'F', 'V', ' ', sizeof(int32_t)};
  const auto length = static_cast<int32_t>(values.size());
  output.Write(kStart, sizeof kStart);
  output.Write(&length, sizeof length);
  output.Write(values.data(), values.size_bytes());
}

void ArchiveWriter::Commit() {
  archive_.Commit();
  if (script_) script_->Commit();
}

std::string ArchiveKey(std::string_view text) {
  std::string key;
  for (const unsigned char byte : text) {
    if (FitsInKey(byte) && byte != '%') {
      key += static_cast<char>(byte);
    } else {
      key += fmt::format("%{:02X}", byte);
    }
  }
  return key;
}

}  // namespace hone
