#include "base/tool.h"
#include "compute/device_options.h"
#include "speech/compute_outputs.h"
#include "speech/model_tensors.h"
#include "tasks/model_file.h"

namespace {

constexpr std::string_view kUsage = R"(
Runs an nnet3 network on a table of features, and writes a matrix of outputs for each utterance.
Batch norm uses its stored statistics, and the first and last frames are repeated as context.

Usage:   nnet-compute [options] MODEL FEATURES OUT
Example: nnet-compute --use-priors final.mdl scp:feats.scp ark:- |
           latgen-faster-mapped --acoustic-scale=0.1 final.mdl HCLG.fst ark:- ark:lat.ark
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    speech::OutputOptions options;
    options.Register(tool.options());
    DeviceOptions device_options;
    device_options.RegisterChoice(tool.options());
    device_options.precision = Precision::kFloat32;
    const std::vector<std::string> files = tool.Parse(3, 3);
    options.chunks.Finish(tool.options());

    const Model model = ReadAnyModel(files[0]);
    if (model.header.kind != speech::kKindName) {
      Fail("{}: expected an nnet3 model, found one of kind {}", model.source, model.header.kind);
    }
    const ReadSpecifier in = ReadSpecifier::Parse(files[1]);
    const WriteSpecifier out = WriteSpecifier::Parse(files[2]);
    for (const std::string& name : {out.archive, out.script}) {
      CheckNotAnInput(name, std::vector{files[0], in.name.source});
    }
    TableReader features(in, ReadMatrix);
    ArchiveWriter writer(out);
    const auto device = OpenDevice(device_options);
    const speech::OutputCounts done = ComputeOutputs(*device, model, options, features, writer);
    if (done.utterances == 0) FailUsage("{} holds no utterance", files[1]);
    writer.Commit();
    Log("Computed {} utterances, with {} frames", done.utterances, done.frames);
  });
}
