#include "games/game_files.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace hone::games {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPgnPartBytes = 1 << 17;
constexpr size_t kPgnPartGames = 1000;
// A record begins with lc0's version, or with the length of a chunk's first game, which is more.
constexpr uint32_t kHighestLc0Version = 31;

bool NamesGames(std::string_view path) {
  return IsVisibleWithExtension(path, {".chunk", ".game", ".pgn", ".gz", ".zst", ".tar", ".tgz"});
}

std::vector<std::string> ListFolder(const fs::path& folder) {
  if (fs::exists(folder / kUnfinishedMark)) {
    Fail("{}: games-convert was stopped before it finished this folder; run it again",
         folder.string());
  }
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!entry.is_directory() && NamesGames(entry.path().string())) {
      files.push_back(entry.path());
    }
  }
  if (files.empty()) {
    Fail("{}: expected .chunk, .pgn, .gz, .zst or .tar files in this folder, found none",
         folder.string());
  }
  std::ranges::sort(files);
  return files;
}

// A window that took it for a file without games could never resume once it has some.
bool IsOnlyBegun(const std::string& name) {
  std::error_code no_file;
  return NamesGames(name) && !Lowercase(name).ends_with(".pgn") &&
         fs::file_size(name, no_file) == 0;
}

void RefuseOtherFormats(const std::string& name, std::string_view start) {
  constexpr std::pair<std::string_view, std::string_view> kOthers[] = {
      {"BINP", "a binpack"},
      {"PK\3\4", "a zip archive"},
      {"BZh", "bzip2 data"},
      {"\xfd"
       "7zXZ",
       "xz data"},
      {"7z\xbc\xaf", "a 7z archive"},
      {"\xff\xfe", "UTF-16 text"},
      {"\xfe\xff", "UTF-16 text"}};
  std::string_view found = start.find('\0') == start.npos ? "" : "other binary data";
  for (const auto& [magic, format] : kOthers) {
    if (start.starts_with(magic)) found = format;
  }
  if (found.empty()) return;
  Fail("{}: expected PGN, a chunk, lc0 records or a tar archive, found {}", name, found);
}

}  // namespace

bool IsVisibleWithExtension(std::string_view path,
                            std::initializer_list<std::string_view> extensions) {
  const std::string name = Lowercase(path.substr(path.rfind('/') + 1));
  const auto ends = [&](std::string_view extension) { return name.ends_with(extension); };
  return !name.starts_with('.') && std::ranges::any_of(extensions, ends);
}

std::vector<std::string> ListGameFiles(const std::vector<std::string>& names) {
  std::vector<std::string> files;
  for (const std::string& name : names) {
    std::error_code absent;
    if (name != "-" && fs::is_directory(name, absent)) {
      std::ranges::move(ListFolder(name), std::back_inserter(files));
      continue;
    }
    // Found now, and not after hours spent on the files before it.
    if (name != "-" && !Trim(name).ends_with('|') && !fs::exists(name, absent)) Input{name};
    files.push_back(name);
  }
  return files;
}

void WarnOfPackedFiles(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    std::vector<std::string> packed;
    std::error_code no_folder;
    for (const fs::path& path : fs::directory_iterator(name, no_folder)) {
      if (IsVisibleWithExtension(path.native(), {".zip", ".bz2", ".xz", ".7z", ".rar"})) {
        packed.push_back(path.filename());
      }
    }
    if (packed.empty()) continue;
    Warn("{}: not reading {}{}; games in such files must be unpacked first", name,
         std::ranges::min(packed),
         packed.size() > 1 ? fmt::format(" and {} more like it", packed.size() - 1) : "");
  }
}

std::vector<std::string> ValidationFolders(const std::vector<std::string>& names) {
  std::vector<std::string> folders;
  for (const fs::path name : names) {
    const bool is_one =
        names.size() > 1 && (name / "").parent_path().filename() == kValidationFolder;
    const fs::path folder = is_one ? name : name / kValidationFolder;
    std::error_code absent;
    const auto is_same = [&](const fs::path& other) {
      return fs::equivalent(folder, other, absent);
    };
    if (fs::is_directory(folder, absent) && std::ranges::none_of(folders, is_same)) {
      folders.push_back(folder);
    }
  }
  return folders;
}

bool IsRegularFile(const std::string& name) {
  std::error_code absent;
  return name != "-" && fs::is_regular_file(name, absent);
}

GameFile::GameFile(std::unique_ptr<Input> input, const PgnOptions& options)
    : input_(std::move(input)), options_(options) {
  input_->Decompress();
  const std::string_view start =
      input_->Peek(TarReader::kHeaderBytes).substr(0, TarReader::kHeaderBytes);
  uint32_t words[2] = {UINT32_MAX, UINT32_MAX};
  start.copy(reinterpret_cast<char*>(words), sizeof words);
  if (TarReader::Recognises(start)) {
    tar_ = std::make_unique<TarReader>(*input_);
  } else if (words[0] > 0 && words[0] <= kHighestLc0Version) {
    whole_ = {NewLc0Source(std::move(input_))};
  } else if (words[0] > 0 && words[1] == 0 && !start.starts_with("BINP")) {
    whole_ = {NewChunkSource(std::move(input_)), true};
  } else if (input_->name().ends_with(".chunk") && input_->size()) {
    Fail("{}: expected a zlib stream of games, found {}", input_->name(),
         start.empty() ? "an empty file" : Excerpt(start.substr(0, 8)));
  } else if (start.empty() && IsOnlyBegun(input_->name())) {
    Fail("{}: expected games, found an empty file", input_->name());
  } else {
    RefuseOtherFormats(input_->name(), start);
    pgn_ = std::make_unique<chess::PgnReader>(*input_);
  }
}

GameFile::Part GameFile::Next() {
  return pgn_ ? NextOfPgn() : tar_ ? NextOfTar() : std::move(whole_);
}

GameFile::Part GameFile::NextOfPgn() {
  std::vector<chess::PgnText> texts;
  chess::PgnText text;
  for (size_t bytes = 0;
       bytes < kPgnPartBytes && texts.size() < kPgnPartGames && pgn_->Next(text);) {
    bytes += text.bytes;
    texts.push_back(text);
  }
  if (texts.empty()) return {};
  return {NewPgnSource(input_->name(), std::move(texts), options_)};
}

GameFile::Part GameFile::NextOfTar() {
  while (true) {
    if (Part part = member_ ? member_->Next() : Part(); part.source) return part;
    std::unique_ptr<Input> member = tar_->Next([](auto name) { return NamesGames(name); });
    if (!member) return {};
    member_ = std::make_unique<GameFile>(std::move(member), options_);
    if (member_->tar_) Fail("{}: expected games, found another archive", member_->input_->name());
  }
}

}  // namespace hone::games
