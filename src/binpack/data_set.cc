#include "binpack/data_set.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/log.h"

namespace hone::binpack {
namespace {

// The score scale of each file; empty where it is to be fitted.
std::vector<std::optional<double>> ParseScales(const std::vector<std::string>& words,
                                               size_t training_files, size_t files,
                                               double reference) {
  std::vector<std::optional<double>> scales;
  for (const std::string& word : words) {
    std::optional<double>& scale = scales.emplace_back();
    if (word == "fit") continue;
    try {
      ParseValue(word, scale);
    } catch (const UsageError&) {
      scale = 0;
    }
    if (*scale <= 0)
      FailUsage("--score-scale: expected a positive number or 'fit', found {}", Excerpt(word));
  }
  if (scales.empty()) scales.emplace_back(reference);
  if (scales.size() > 1 && scales.size() != training_files && scales.size() != files) {
    FailUsage("--score-scale: expected one value, or one for each of the {} files, found {}", files,
              scales.size());
  }
  if (scales.size() > 1 && scales.size() < files) {
    Warn("--score-scale has no values for --validation-data, which takes the first: {}", words[0]);
  }
  const std::optional<double> first = scales[0];
  scales.resize(files, first);
  return scales;
}

}  // namespace

DataSet::DataSet(const std::vector<std::string>& training_files,
                 const std::vector<std::string>& validation_files, const SelectionOptions& options,
                 const ScoreModel& model, Ranks& ranks)
    : training_files_(training_files.size()),
      fraction_given_(options.validation_fraction.has_value()) {
  std::vector<std::string> names = training_files;
  names.insert(names.end(), validation_files.begin(), validation_files.end());
  if (training_files.empty() || names.size() > UINT16_MAX) {
    FailUsage("expected from 1 to {} data files, found {}", UINT16_MAX, training_files.size());
  }
  const FilterRules rules = options.filter.Rules();
  const auto scales =
      ParseScales(options.score_scale, training_files_, names.size(), model.reference_scale);

  files_ = OpenDataFiles(names, ranks);
  for (const auto& data : files_) LogUnsupportedRules(data->name(), data->format(), rules);

  // A histogram and a scale need less data than a validation set does.
  const uint64_t lesser_bytes = options.sample_size.bytes / 4;
  filters_.emplace(rules, CountPieces(rules, lesser_bytes));
  samples_ = Sample(*filters_, options.sample_size.bytes);
  RequireKeptPositions();
  if (!rules.wld_filtered) {
    ChooseScales(scales, samples_, model);
    return;
  }
  // That rule keeps the entries whose result agrees with their score, which would bias the fit.
  FilterRules unbiased = rules;
  unbiased.wld_filtered = false;
  ChooseScales(scales, Sample(FormatFilters(unbiased), lesser_bytes), model);
}

std::vector<FileSample> DataSet::Sample(const FormatFilters& filters, uint64_t bytes) const {
  std::vector<FileSample> samples =
      SampleFiles(std::span(files_).first(training_files_), filters, bytes);
  std::ranges::move(SampleFiles(std::span(files_).subspan(training_files_), filters, bytes),
                    std::back_inserter(samples));
  return samples;
}

PieceHistogram DataSet::CountPieces(const FilterRules& rules, uint64_t bytes) const {
  PieceHistogram pieces{};
  if (rules.piece_balance == PieceBalance::kOff) return pieces;
  const FormatFilters unbalanced(Filter::Unbalanced(rules));
  for (const FileSample& sample :
       SampleFiles(std::span(files_).first(training_files_), unbalanced, bytes)) {
    for (size_t count = 0; count < pieces.size(); ++count)
      pieces[count] += sample.pieces[count] / sample.coverage;
  }
  return pieces;
}

void DataSet::RequireKeptPositions() const {
  for (size_t i = 0; i < files(); ++i) {
    const VerdictCounts& verdicts = samples_[i].verdicts;
    if (verdicts.of[kKept] > 0) continue;
    if (verdicts.Total() == 0)
      Fail("{}: expected positions, found only empty chunks or games", file(i).name());
    Fail("{}: {}the filters {}", file(i).name(),
         samples_[i].coverage < 0.999 ? "in a sample (see --data-sample-size), " : "",
         verdicts.Describe());
  }
}

void DataSet::ChooseScales(std::span<const std::optional<double>> given,
                           std::span<const FileSample> samples, const ScoreModel& model) {
  for (size_t i = 0; i < files(); ++i) {
    const std::optional<double> fitted = samples[i].scores.FitScale(model);
    if (!given[i] && !fitted) {
      Fail("{}: no score scale fits its scores to its results; give --score-scale a number",
           file(i).name());
    }
    const double used = given[i] ? *given[i] : *fitted;
    scales_.push_back({used, fitted, static_cast<float>(model.reference_scale / used)});
  }
}

std::string DataSet::DescribeScale(size_t file) const {
  const Scale& scale = scales_[file];
  return fmt::format("score scale {:g}, fitted {}", scale.used,
                     scale.fitted ? fmt::format("{:g}", *scale.fitted) : "none");
}

}  // namespace hone::binpack
