#include "commentary/chunk.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "games/chunk_format.h"
#include "games/game_files.h"
#include "io/input.h"
#include "io/tf_example.h"
#include "io/tfrecord.h"

namespace hone::commentary {
namespace {

namespace fs = std::filesystem;

constexpr size_t kWordsPerMove = 2 * games::kInputPlanes + 1;
static_assert(sizeof(MovePlanes) == kWordsPerMove * sizeof(int64_t));

constexpr std::string_view kImages = "images";
constexpr std::string_view kComments = "comments";

void ParseExamples(std::string_view record, Examples& examples) {
  examples.comments.clear();
  ReadFeature(record, kComments, examples.comments);
  if (examples.comments.empty()) Fail("expected comments, found none; is it a chunk of games?");
  std::vector<int64_t> words;
  words.reserve(std::min(examples.comments.size() * kWordsPerMove, record.size()));
  ReadFeature(record, kImages, words);
  if (words.size() != examples.comments.size() * kWordsPerMove) {
    Fail("expected {} numbers in `{}` for each of {} comments, found {} in all", kWordsPerMove,
         kImages, examples.comments.size(), words.size());
  }
  examples.moves.resize(examples.comments.size());
  std::memcpy(examples.moves.data(), words.data(), words.size() * sizeof(int64_t));
}

std::string ToExample(const Examples& examples) {
  ExampleWriter writer;
  writer.Add(kImages, std::span(reinterpret_cast<const int64_t*>(examples.moves.data()),
                                examples.moves.size() * kWordsPerMove));
  writer.Add(kComments, examples.comments);
  return writer.bytes();
}

// By its folder, however the file was named: a shell pattern must not undo the split.
std::optional<Part> PartOf(const std::string& name) {
  std::error_code absent;
  if (!games::IsRegularFile(name)) return std::nullopt;
  const fs::path folder = fs::absolute(name, absent).lexically_normal().parent_path().filename();
  for (const Part part : {kTraining, kValidation}) {
    if (folder == kPartFolders[part]) return part;
  }
  return std::nullopt;
}

bool NamesPgn(const fs::path& path) {
  return games::IsVisibleWithExtension(path.native(), {".pgn", ".pgn.gz", ".pgn.zst"}) &&
         !fs::is_directory(path);
}

void AddFiles(const fs::path& folder, bool with_pgn, std::vector<DataFile>& files) {
  std::vector<fs::path> paths;
  if (fs::is_directory(folder)) paths = {fs::directory_iterator(folder), fs::directory_iterator()};
  std::ranges::sort(paths);
  for (const fs::path& path : paths) {
    if (path.extension() == ".chunk" || (with_pgn && NamesPgn(path))) {
      files.push_back({path, PartOf(path)});
    }
  }
}

}  // namespace

std::string ToChunk(const Examples& examples) {
  // Each stage has some 100 MB, so each is freed once the next is made.
  const std::string record = FrameTfRecord(ToExample(examples));
  return games::CompressRecords(record);
}

bool HoldsChunk(Input& input) {
  input.Decompress();
  // A record begins with its length, whose upper bytes are zero.
  const std::string_view start = input.Peek(sizeof(uint64_t));
  return start.size() >= sizeof(uint64_t) && start.substr(4, 4) == std::string(4, '\0');
}

bool ReadExamples(Input& input, Examples& examples) {
  const uint64_t offset = input.offset();
  std::string record;
  if (!ReadTfRecord(input, record)) return false;
  try {
    ParseExamples(record, examples);
  } catch (const Error& error) {
    Fail("{}, the record at offset {}: {}", input.name(), offset, error.what());
  }
  return true;
}

std::vector<DataFile> ListDataFiles(const std::vector<std::string>& names, bool with_pgn) {
  std::vector<DataFile> files;
  for (const std::string& name : names) {
    std::error_code absent;
    if (name == "-" || !fs::is_directory(name, absent)) {
      // Opening a missing file fails now, and not after the work on those before it.
      if (IsPlainFileName(name) && !fs::exists(name, absent)) Input{name};
      files.push_back({name, PartOf(name)});
      continue;
    }
    const fs::path folder = name;
    if (fs::exists(folder / games::kUnfinishedMark)) {
      Fail("{}: the commentary-prepare that wrote it was stopped; run it again", name);
    }
    const size_t before = files.size();
    AddFiles(folder, with_pgn, files);
    for (const char* part : kPartFolders) AddFiles(folder / part, /*with_pgn=*/false, files);
    if (files.size() == before) {
      Fail("{}: expected {}.chunk files in it or in its folder {}, found none", name,
           with_pgn ? ".pgn files in it, or " : "", kPartFolders[kTraining]);
    }
  }
  return files;
}

}  // namespace hone::commentary
