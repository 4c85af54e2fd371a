// Files that have been opened and sampled, with the filter and score scales that follow.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "binpack/data_file.h"
#include "binpack/data_options.h"
#include "binpack/format_filters.h"
#include "binpack/sample.h"

namespace hone::binpack {

// Files are numbered with the training files first and the validation files after them.
class DataSet {
 public:
  // Collective. Throws if the filter keeps nothing of a file's sample.
  DataSet(const std::vector<std::string>& training_files,
          const std::vector<std::string>& validation_files, const SelectionOptions& options,
          const ScoreModel& model, Ranks& ranks = Ranks::Alone());

  size_t files() const { return files_.size(); }
  size_t training_files() const { return training_files_; }
  const DataFile& file(size_t i) const { return *files_[i]; }
  const FileSample& sample(size_t i) const { return samples_[i]; }
  const Filter& filter(size_t i) const { return filters_->For(file(i).format()); }
  // By default not if it is shuffled by position, since the rest of a game would be trained on.
  bool CanHoldOutFrom(size_t i) const {
    return fraction_given_ || !samples_[i].LooksShuffledByPosition();
  }

  // Gives a position from a GameReader its file's number and its score in the loss's unit.
  TrainingPosition Finish(TrainingPosition position, size_t file) const {
    position.score *= scales_[file].factor;
    position.file = static_cast<uint16_t>(file);
    return position;
  }

  // Such as "score scale 400, fitted 361.2".
  std::string DescribeScale(size_t file) const;

 private:
  struct Scale {
    double used = 0;
    std::optional<double> fitted;
    float factor = 1;
  };

  // Training and validation files each have `bytes` to themselves.
  std::vector<FileSample> Sample(const FormatFilters& filters, uint64_t bytes) const;
  PieceHistogram CountPieces(const FilterRules& rules, uint64_t bytes) const;
  void RequireKeptPositions() const;
  void ChooseScales(std::span<const std::optional<double>> given,
                    std::span<const FileSample> samples, const ScoreModel& model);

  size_t training_files_;
  bool fraction_given_;
  std::vector<std::unique_ptr<DataFile>> files_;
  std::optional<FormatFilters> filters_;
  std::vector<FileSample> samples_;
  std::vector<Scale> scales_;
};

}  // namespace hone::binpack
