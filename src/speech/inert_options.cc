#include "speech/inert_options.h"

#include "base/log.h"

namespace hone::speech {
namespace {

constexpr std::string_view kCompiler = "For Kaldi's compiler";
constexpr std::string_view kDebugging = "A debugging aid";
constexpr std::string_view kIgnored = "Kaldi's tool ignores it too";
constexpr std::string_view kCache = "No cache is read or written, and there is no warning";

constexpr const char* kOptimizations[] = {"optimize",
                                          "allocate-from-other",
                                          "allow-left-merge",
                                          "allow-right-merge",
                                          "backprop-in-place",
                                          "consolidate-model-update",
                                          "convert-addition",
                                          "extend-matrices",
                                          "initialize-undefined",
                                          "move-sizing-commands",
                                          "optimize-row-ops",
                                          "propagate-in-place",
                                          "remove-assignments",
                                          "snip-row-ops",
                                          "split-row-ops"};

}  // namespace

template <class T>
void InertOptions::Add(OptionSet& options, std::deque<T>& values, const std::string& name, T value,
                       std::string_view help) {
  options.Add(name, &values.emplace_back(value), help);
  names_.push_back(name);
}

void InertOptions::Register(OptionSet& options, Of tool) {
  options.Section("Accepted for Kaldi's sake, without effect and with a warning");
  if (tool == Of::kTrainer) {
    options.Add("read-cache", &read_cache_, kCache);
    options.Add("write-cache", &write_cache_, kCache);
    options.Add("binary-write-cache", &binary_cache_, kCache);
    Add(options, numbers_, "backstitch-training-scale", 0.0, kIgnored);
    Add(options, numbers_, "backstitch-training-interval", 1.0, kIgnored);
    Add(options, numbers_, "batchnorm-stats-scale", 0.8, kIgnored);
    Add(options, numbers_, "l2-regularize-factor", 1.0, kIgnored);
  } else {
    Add(options, flags_, "compute-accuracy", true, kIgnored);
    Add(options, flags_, "compute-per-dim-accuracy", false, kIgnored);
    Add(options, flags_, "debug-computation", false, kIgnored);
    Add(options, numbers_, "optimization.min-deriv-time", 0.0, kIgnored);
    Add(options, numbers_, "optimization.max-deriv-time", 0.0, kIgnored);
    Add(options, numbers_, "optimization.max-deriv-time-relative", 0.0, kIgnored);
  }
  Add(options, flags_, "accumulate-gradients", false, kDebugging);
  Add(options, flags_, "accumulate-output", false, kDebugging);
  Add(options, numbers_, "num-pdfs", 0.0, kDebugging);
  Add(options, flags_, "computation.debug", false, kDebugging);
  Add(options, flags_, "compiler.use-shortcut", true, kCompiler);
  Add(options, numbers_, "compiler.cache-capacity", 64.0, kCompiler);
  Add(options, numbers_, "optimization.memory-compression-level", 1.0, kCompiler);
  for (const char* name : kOptimizations) {
    Add(options, flags_, std::string("optimization.") + name, true, kCompiler);
  }
}

void InertOptions::Finish(const OptionSet& options) const {
  for (const std::string& name : names_) {
    if (options.Given(name)) Warn("--{} has no effect", name);
  }
}

}  // namespace hone::speech
