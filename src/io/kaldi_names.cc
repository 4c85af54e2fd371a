#include "io/kaldi_names.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/line_fault.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "io/replaced_file.h"

namespace hone {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool FitsInKey(unsigned char byte) { return byte > ' ' && byte != 0x7f; }

std::vector<std::string_view> OptionsOf(std::string_view text) {
  const size_t colon = text.find(':');
  std::vector<std::string_view> options = Split(text.substr(0, colon == kNowhere ? 0 : colon), ",");
  for (std::string_view& option : options) {
    option = Trim(option);
    // A path, or a command with specifiers of its own.
    if (option.find_first_of(" /") != kNowhere) return {};
  }
  return options;
}

std::string_view AfterOptions(std::string_view text) { return text.substr(text.find(':') + 1); }

// Sets `flag` if `option` is `name` or its negation.
bool TakeSwitch(std::string_view option, std::string_view name, bool& flag) {
  const bool negated = option.starts_with('n');
  if (option.substr(negated) != name) return false;
  flag = !negated;
  return true;
}

ReadName ParseFileName(std::string_view text) {
  const auto refuse = [&](std::string_view reason) {
    FailUsage("expected the name of a file, found {}, which {}", Excerpt(text), reason);
  };
  if (Trim(text) != text) refuse("begins or ends with white space");
  if (IsSpecifier(text)) refuse("names a table");
  if (text.find('|') != kNowhere) refuse("is neither 'command |' to read nor '| command' to write");
  const size_t colon = text.rfind(':');
  if (colon != kNowhere && text.find_first_not_of("0123456789", colon + 1) == kNowhere) {
    if (const auto offset = ParseNumber<uint64_t>(text.substr(colon + 1))) {
      return {std::string(text.substr(0, colon)), offset};
    }
  }
  return {std::string(text.empty() ? "-" : text)};
}

}  // namespace

bool IsSpecifier(std::string_view text) {
  return std::ranges::any_of(
      OptionsOf(text), [](std::string_view option) { return option == "ark" || option == "scp"; });
}

ReadName ReadName::Parse(std::string_view text) {
  if (text.ends_with('|') && !text.starts_with('|')) return {std::string(text)};
  return ParseFileName(text);
}

std::unique_ptr<Input> ReadName::Open() const {
  ReplacedFile::NoteReading(source);
  auto input = std::make_unique<Input>(source);
  if (offset) input->Seek(*offset);
  return input;
}

std::string ParseWriteName(std::string_view text) {
  if (text.starts_with('|')) return std::string(text);
  const ReadName name = ParseFileName(text);
  if (name.offset)
    FailUsage("expected a file to write, found one with an offset, {}", Excerpt(text));
  return name.source;
}

ReadSpecifier ReadSpecifier::Parse(std::string_view text) {
  if (!IsSpecifier(text)) return {.name = ReadName::Parse(text), .script = text.ends_with(".scp")};
  ReadSpecifier specifier;
  int kinds = 0;
  for (const std::string_view option : OptionsOf(text)) {
    if (option == "ark" || option == "scp") {
      specifier.script = option == "scp";
      ++kinds;
    } else if (option == "bg") {
      specifier.background = true;
    } else if (option != "b" && option != "t" && !TakeSwitch(option, "s", specifier.sorted) &&
               !TakeSwitch(option, "cs", specifier.called_sorted) &&
               !TakeSwitch(option, "o", specifier.once) &&
               !TakeSwitch(option, "p", specifier.permissive)) {
      FailUsage("{}: expected an option among b, t, s, cs, o, p and bg, found {}", Excerpt(text),
                Excerpt(option));
    }
  }
  if (kinds > 1) FailUsage("expected ark:FILE or scp:FILE to read, found {}", Excerpt(text));
  specifier.name = ReadName::Parse(AfterOptions(text));
  return specifier;
}

WriteSpecifier WriteSpecifier::Parse(std::string_view text) {
  WriteSpecifier specifier;
  std::string kinds;
  for (const std::string_view option : OptionsOf(text)) {
    if (option == "t" || option == "b") {
      specifier.binary = option == "b";
    } else if (!TakeSwitch(option, "f", specifier.flush) &&
               !TakeSwitch(option, "p", specifier.permissive)) {
      kinds.append(option).append(",");
    }
  }
  if (Trim(text) != text) kinds.clear();
  const std::string_view rest = AfterOptions(text);
  const size_t comma = rest.find(',');
  if (kinds == "ark,") {
    specifier.archive = ParseWriteName(rest);
  } else if (kinds == "scp," && !rest.empty()) {
    specifier.script = rest;
  } else if (kinds == "ark,scp," && comma < rest.size() && comma + 1 < rest.size()) {
    specifier.archive = ParseWriteName(rest.substr(0, comma));
    specifier.script = ParseWriteName(rest.substr(comma + 1));
    namespace fs = std::filesystem;
    if (!IsPlainFileName(specifier.archive) || fs::path(specifier.archive).lexically_normal() ==
                                                   fs::path(specifier.script).lexically_normal()) {
      FailUsage("{}: a script can only point into another, plain file", Excerpt(text));
    }
  } else {
    FailUsage("expected ark:FILE, ark,t:FILE, ark,scp:FILE,SCRIPT or scp:SCRIPT, found {}",
              Excerpt(text));
  }
  return specifier;
}

bool IsKey(std::string_view text) { return !text.empty() && std::ranges::all_of(text, FitsInKey); }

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

bool ReadScriptLine(Input& script, std::string& key, std::string& name) {
  uint64_t offset = 0;
  std::string text;
  do {
    offset = script.offset();
    if (!script.ReadLine(text)) return false;
  } while (Trim(text).empty());
  const std::string_view line = Trim(text);
  key = line.substr(0, line.find_first_of(" \t"));
  name = Trim(line.substr(key.size()));
  if (!IsKey(key) || name.empty() || name.starts_with('\0')) {
    Fail("{}, offset {}: expected a line with a key and the name of a file, found {}",
         script.name(), offset, Excerpt(line));
  }
  if (const auto fault = FaultOfLine(line))
    Fail("{}, offset {}: {}", script.name(), offset, *fault);
  return true;
}

}  // namespace hone
