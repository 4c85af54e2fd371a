#pragma once

#include <deque>
#include <string>
#include <vector>

#include "base/options.h"

namespace hone::speech {

// Options of Kaldi's discriminative tools that change no result there, and do nothing here.
class InertOptions {
 public:
  enum class Of { kTrainer, kEvaluator };

  void Register(OptionSet& options, Of tool);
  // Warns of each that was given, but for those of the cache, which recipes always give.
  void Finish(const OptionSet& options) const;

 private:
  template <class T>
  void Add(OptionSet& options, std::deque<T>& values, const std::string& name, T value,
           std::string_view help);

  std::deque<bool> flags_;
  std::deque<double> numbers_;
  std::vector<std::string> names_;
  std::string read_cache_;
  std::string write_cache_;
  bool binary_cache_ = true;
};

}  // namespace hone::speech
