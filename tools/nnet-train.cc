#include "compute/device_options.h"
#include "io/shared_input.h"
#include "nnet/transfer.h"
#include "tasks/kinds.h"
#include "tasks/model_file.h"
#include "train/site.h"
#include "train/trainer.h"

namespace {

constexpr std::string_view kUsage = R"(
Trains a model. The same command resumes a run that was stopped. The options for data and loss, and
the defaults, depend on the model: `nnet-train --help MODEL-IN` shows those for yours.

Usage:   nnet-train [options] MODEL-IN DATA... MODEL-OUT
Example: nnet-train --epochs=10 --log-dir=log 0.safetensors a.binpack b.binpack final.safetensors
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    ModelArgument start(tool);
    ModelKind& kind = start.kind();
    TrainerOptions options;
    DeviceOptions device_options;
    options.Register(tool.options(), kind.TrainerDefaults());
    kind.Register(tool.options(), ModelKind::Use::kTraining);
    device_options.Register(tool.options());
    const std::vector<std::string> files = start.Parse(3);
    options.Finish(tool.options());

    Site site(tool.options(), options.cluster);
    CheckEveryRankCanRead(files.front(), site.ranks());
    Model model = start.Take();
    // Training in place would make a rerun train the trained model again.
    CheckNotAnInput(files.back(), {files.begin(), files.end() - 1});
    CheckNotAnInput(files.back(), kind.OtherModels());
    const auto output = site.OpenModelOutput(files.back());
    const auto device = site.OpenDevice(device_options);
    Parameters parameters = UploadModel(*device, model, kind.layout());
    std::erase_if(model.tensors, [](const Tensor& tensor) { return tensor.dtype == "F32"; });
    auto task = kind.NewTask({.device = *device,
                              .parameters = parameters,
                              .files = {files.begin() + 1, files.end() - 1},
                              .batch_size = options.batch_size,
                              .seed = tool.seed(),
                              .trainer = &options,
                              .ranks = site.ranks()});
    const TrainingJob job = {*device, parameters,    *task,         model.header,  tool.seed(),
                             *output, files.front(), model.tensors, site.cluster()};
    Train(job, options, [&] {
      Model trained =
          DownloadModel(*device, model.header, parameters.layout, parameters.weights.data());
      trained.tensors.insert(trained.tensors.end(), model.tensors.begin(), model.tensors.end());
      task->Complete(trained);
      WriteAnyModel(trained, *output);
      Log("Wrote {}", output->name());
    });
  });
}
