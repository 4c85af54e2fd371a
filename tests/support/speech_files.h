#pragma once

// Reads, writes and compares the files of the speech trainers.

#include <string>
#include <vector>

#include "kaldi/acoustic_model.h"
#include "kaldi/example.h"

namespace hone::testing {

// A path within the reference data for speech.
std::string SpeechPath(const std::string& relative);

kaldi::AcousticModel LoadNnet3(const std::string& path);
void SaveNnet3(const kaldi::AcousticModel& model, const std::string& path);
std::vector<kaldi::Example> LoadExamples(const std::string& path);
void SaveExamples(const std::vector<kaldi::Example>& examples, const std::string& path);

// In the 2-norm, over weights and biases.
double Distance(const kaldi::Component& one, const kaldi::Component& other);
double Distance(const kaldi::Network& one, const kaldi::Network& other);

// Counts, means and variances, wherever `expected` has a count. The tolerance is relative for
// numbers above 1.
void ExpectSameBatchNorm(const kaldi::Network& actual, const kaldi::Network& expected,
                         double tolerance);

}  // namespace hone::testing
