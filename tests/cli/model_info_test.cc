#include <cmath>

#include "nnet/model.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

void WriteAnyKind(const std::string& path, const std::vector<float>& weights) {
  const ModelHeader header{"future", {{"depth", "3"}}, {{"origin", "two\nlines"}}};
  const int64_t counts[3] = {};
  Output output(path, IfExists::kFail);
  WriteSafetensors(output, header.ToMetadata(),
                   {{{"counts", {3}, "I64"}, counts}, {{"weight", {2, 2}}, weights.data()}});
  output.Commit();
}

TEST(ModelInfo, DescribesAnyKindOfModel) {
  const TempDir folder;
  WriteAnyKind(folder / "model", {0, 0, 4, 4});
  EXPECT_EQ(ShellOk(folder, "cat model | model-info -").out,
            "kind future\nparameters 4\ntensors 2\narchitecture.depth 3\n"
            "note.origin \"two\\nlines\"\ntensor.counts shape=3 type=I64\n"
            "tensor.weight shape=2x2 type=F32 min=0 max=4 mean=2 stddev=2 zeros=2\n");
}

TEST(ModelInfo, CountsWeightsThatAreNotFinite) {
  const TempDir folder;
  WriteAnyKind(folder / "model", {1, NAN, 3, INFINITY});
  EXPECT_TRUE(
      ShellOk(folder, "model-info model").out.ends_with("mean=2 stddev=1 zeros=0 not-finite=2\n"));
}

TEST(ModelInfo, PrintsNothingForADamagedFile) {
  const TempDir folder;
  WriteAnyKind(folder / "model", {1, 2, 3, 4});
  for (const char* source : {"head -c -1 model", "(head -c -1 model; echo)", "echo text", "true"}) {
    const Outcome outcome = Shell(folder, std::string(source) + " | model-info -");
    EXPECT_EQ(outcome.status, 255) << source;
    EXPECT_EQ(outcome.out, "") << source;
    EXPECT_TRUE(outcome.Logged("offset")) << outcome.err;
  }
}

}  // namespace
}  // namespace hone::testing
