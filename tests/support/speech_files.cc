#include "support/speech_files.h"

#include <cmath>

#include "io/archive_writer.h"
#include "io/input.h"
#include "io/output.h"
#include "io/table_reader.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

double SquaredDistance(const std::vector<float>& one, const std::vector<float>& other) {
  double squares = 0;
  for (size_t i = 0; i < one.size(); ++i) squares += std::pow(double{one[i]} - other.at(i), 2);
  return squares;
}

}  // namespace

std::string SpeechPath(const std::string& relative) { return DataPath("speech/" + relative); }

kaldi::AcousticModel LoadNnet3(const std::string& path) {
  Input input(path);
  return kaldi::ReadAcousticModel(input);
}

void SaveNnet3(const kaldi::AcousticModel& model, const std::string& path) {
  Output output(path, IfExists::kReplace);
  kaldi::WriteAcousticModel(model, output);
}

std::vector<kaldi::Example> LoadExamples(const std::string& path) {
  std::vector<kaldi::Example> examples;
  TableReader<kaldi::Example> reader("ark:" + path, kaldi::ReadExample);
  while (reader.Next()) examples.push_back(std::move(reader.value()));
  return examples;
}

void SaveExamples(const std::vector<kaldi::Example>& examples, const std::string& path) {
  ArchiveWriter archive(WriteSpecifier::Parse("ark:" + path));
  for (const kaldi::Example& example : examples) {
    archive.Write(example.key, [&](KaldiWriter& writer) { WriteExample(writer, example); });
  }
  archive.Commit();
}

double Distance(const kaldi::Component& one, const kaldi::Component& other) {
  return std::sqrt(SquaredDistance(one.weights.values, other.weights.values) +
                   SquaredDistance(one.bias, other.bias));
}

double Distance(const kaldi::Network& one, const kaldi::Network& other) {
  double distance = 0;
  for (size_t at = 0; at < one.components.size(); ++at) {
    distance = std::hypot(distance, Distance(one.components[at], other.components.at(at)));
  }
  return distance;
}

void ExpectSameBatchNorm(const kaldi::Network& actual, const kaldi::Network& expected,
                         double tolerance) {
  const auto expect_near = [&](double found, double wanted) {
    EXPECT_NEAR(found, wanted, tolerance * std::max(1.0, std::abs(wanted)));
  };
  for (size_t at = 0; at < expected.components.size(); ++at) {
    const kaldi::Component& wanted = expected.components[at];
    const kaldi::Component& found = actual.components.at(at);
    if (wanted.count == 0) continue;
    SCOPED_TRACE(wanted.name);
    expect_near(found.count, wanted.count);
    for (size_t col = 0; col < wanted.mean.size(); ++col) {
      expect_near(found.mean.at(col), wanted.mean[col]);
      expect_near(found.variance.at(col), wanted.variance[col]);
    }
  }
}

}  // namespace hone::testing
