#include "binpack/data_options.h"

#include "base/options.h"

namespace hone::binpack {

void SelectionOptions::Register(OptionSet& options) {
  options.Add("score-scale", &score_scale,
              "The unit of the data's scores: one value, or one for each file (400:208), where "
              "'fit' takes the one that best predicts the file's results. Default: the loss's own");
  options.Add("validation-fraction", &validation_fraction, 0, 0.9,
              fmt::format("The share of games held out of training. Default: {}",
                          kDefaultValidationFraction));
  options.Add("data-sample-size", &sample_size,
              "How much data is read at the start, for estimates and for the validation set");
  filter.Register(options);
}

void TrainingDataOptions::Register(OptionSet& options) {
  options.Section("Data");
  options.Add("data-weights", &weights,
              "Each file's share of the trained positions, such as 3:1. Default: by size, so that "
              "all files end a pass together");
  options.Add("shuffle-size", &shuffle_size, 1e4, 1e9,
              "Positions shuffled together; each takes about 120 bytes of memory");
  options.AddRepeated("validation-data", &validation_data,
                      "A binpack to validate on, instead of holding games out");
  options.Add("validation-size", &validation_size, 1, 1e8, "The most positions to validate on");
  selection.Register(options);
}

void EvaluationDataOptions::Register(OptionSet& options) {
  options.Section("Data");
  options.Add("held-out", &held_out, "Use only the games that training on these files holds out");
  selection.Register(options);
}

}  // namespace hone::binpack
