#include "kge/graph_folder.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/log.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "kge/line_reader.h"

namespace hone::kge {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSplitWords[] = {"train training", "valid validation val dev",
                                            "test testing"};
constexpr std::string_view kTableExtensions[] = {"", ".txt", ".tsv", ".csv", ".tab", ".nt"};
constexpr std::string_view kOpenKeEnding = "2id";

// A file's name in lower case and without `.gz`.
fs::path BareName(const std::string& name) {
  const fs::path bare = Lowercase(fs::path(name).filename().string());
  return bare.extension() == ".gz" ? bare.stem() : bare;
}

// A name that comes from a folder or a file is only ever a file, and never a command.
std::string ExistingFile(const fs::path& path) {
  for (const std::string& name : {path.string(), path.string() + ".gz"}) {
    std::error_code error;
    if (fs::is_regular_file(name, error) && !Trim(name).ends_with('|')) return name;
    if (error == std::errc::permission_denied) Fail("cannot open {}: {}", name, error.message());
  }
  return "";
}

// The keys of LibKGE's dataset.yaml, which it writes flat: `files.train.filename: train.del`.
class LibKgeFolder {
 public:
  explicit LibKgeFolder(const fs::path& folder)
      : folder_(folder), description_(ExistingFile(folder / "dataset.yaml")) {
    if (description_.empty()) return;
    Input input(description_);
    for (LineReader lines(input); lines.NextFilled();) {
      const std::string_view line = lines.line().substr(0, lines.line().find(" #"));
      const size_t colon = line.find(':');
      if (colon == std::string_view::npos) continue;
      std::string value(Trim(line.substr(colon + 1)));
      std::erase_if(value, [](char letter) { return letter == '"' || letter == '\''; });
      values_[std::string(Trim(line.substr(0, colon)))] = value;
    }
  }

  GraphFile Find(const std::string& key, const std::string& count_key) const {
    const auto stated = values_.find("files." + key + ".filename");
    const bool is_stated = stated != values_.end();
    GraphFile file = {ExistingFile(folder_ / (is_stated ? stated->second : key + ".del"))};
    if (is_stated && file.name.empty()) {
      Fail("{}: expected the file {} of {}, found none", description_, Excerpt(stated->second),
           key);
    }
    if (const auto count = values_.find(count_key); count != values_.end()) {
      const int64_t rows = ParseNumber<int64_t>(count->second).value_or(-1);
      if (rows >= 0) file.rows = rows;
    }
    return file;
  }

  TripleFile WithNames(const GraphFile& file, std::optional<GraphSplit> split) const {
    return {file, split, FileForm::kLibKge, Find("entity_ids", "num_entities"),
            Find("relation_ids", "num_relations")};
  }

  std::vector<TripleFile> Splits() const {
    std::vector<TripleFile> files;
    for (const GraphSplit split : kSplits) {
      const GraphFile file = Find(SplitName(split), "files." + SplitName(split) + ".size");
      if (!file.name.empty()) files.push_back(WithNames(file, split));
    }
    return files;
  }

 private:
  fs::path folder_;
  std::string description_;
  std::map<std::string, std::string> values_;
};

// How well a file's name fits a split, best first. Names such as valid_negatives do not fit.
enum class Fit { kOpenKe, kExact, kLastWord };

std::optional<Fit> FitOf(const std::string& name, GraphSplit split) {
  const fs::path bare = BareName(name);
  const std::string stem = bare.stem().string();
  const std::vector<std::string_view> words = Split(stem, "-_. ");
  if (words.empty() || stem.starts_with('.') ||
      std::ranges::count(kTableExtensions, bare.extension().string()) == 0) {
    return std::nullopt;
  }
  if (stem == SplitName(split).append(kOpenKeEnding)) return Fit::kOpenKe;
  if (SplitOfWord(words.back()) != split) return std::nullopt;
  return words.size() == 1 ? Fit::kExact : Fit::kLastWord;
}

// The last split that a word of a file's name stands for.
std::optional<GraphSplit> SplitInName(const std::string& name) {
  const std::string stem = BareName(name).stem().string();
  std::optional<GraphSplit> found;
  for (const std::string_view word : Split(stem, "-_. 0123456789")) {
    if (const auto split = SplitOfWord(word)) found = split;
  }
  return found;
}

}  // namespace

std::optional<GraphSplit> SplitOfWord(std::string_view word) {
  for (const GraphSplit split : kSplits) {
    if (std::ranges::count(Split(kSplitWords[static_cast<int>(split)]), word) > 0) return split;
  }
  return std::nullopt;
}

TripleFile DescribeTripleFile(const std::string& name) {
  TripleFile file = {{name}, std::nullopt};
  if (Trim(name).ends_with('|')) return file;
  const fs::path bare = BareName(name);
  file.split = SplitInName(name);
  const fs::path folder = FolderOf(name);
  if (bare.extension() == ".del") return LibKgeFolder(folder).WithNames(file, file.split);
  if (bare.stem().string().ends_with(kOpenKeEnding)) {
    file.form = FileForm::kOpenKe;
    file.entities = {ExistingFile(folder / "entity2id.txt")};
    file.relations = {ExistingFile(folder / "relation2id.txt")};
  }
  return file;
}

std::vector<TripleFile> FindTripleFiles(const std::string& folder) {
  std::vector<TripleFile> files = LibKgeFolder(folder).Splits();
  if (!files.empty()) return files;
  for (const GraphSplit split : kSplits) {
    std::vector<std::pair<Fit, std::string>> fitting;
    std::vector<std::string> passed_over;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (entry.is_directory() || Trim(entry.path().string()).ends_with('|')) continue;
      if (const std::optional<Fit> fit = FitOf(entry.path(), split)) {
        fitting.emplace_back(*fit, entry.path());
      } else if (SplitInName(entry.path()) == split) {
        passed_over.push_back(entry.path());
      }
    }
    std::ranges::sort(fitting);
    if (fitting.size() > 1 && fitting[0].first == fitting[1].first) {
      Fail("both {} and {} could be the {} split; remove one, or give kge-prepare the files",
           fitting[0].second, fitting[1].second, SplitName(split));
    }
    if (!fitting.empty()) {
      files.push_back(DescribeTripleFile(fitting[0].second));
      // Beside a split's own file, only one with a prefix is likely to hold more of its triples.
      passed_over.clear();
      for (const auto& [fit, name] : fitting) {
        if (fit == Fit::kLastWord && name != fitting[0].second) passed_over.push_back(name);
      }
    }
    if (passed_over.empty()) continue;
    std::ranges::sort(passed_over);
    Warn("Passed over {}; to read more {} triples, give kge-prepare the files",
         Join(passed_over, ", "), SplitName(split));
  }
  if (files.empty()) {
    Fail(
        "{}: expected a folder with train, valid and test files (.txt, .tsv, .csv, .nt, .del or "
        "2id.txt, perhaps gzipped), found none",
        folder);
  }
  return files;
}

}  // namespace hone::kge
