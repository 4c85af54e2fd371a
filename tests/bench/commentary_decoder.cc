#include <ctime>

#include "base/stopwatch.h"
#include "base/tool.h"
#include "commentary/decoder.h"
#include "commentary/tokens.h"
#include "compute/device_options.h"
#include "nnet/transfer.h"
#include "optim/optimizer.h"
#include "support/parse_options.h"

namespace hone::commentary {
namespace {

constexpr std::string_view kUsage = R"(
Times training steps of the commentary decoder alone, with Adam, on random comments of one length.
`commentary_torch.py speed` takes the same sizes.

Usage:   commentary_decoder [options]
Example: commentary_decoder --use-gpu=yes --steps=200
)";

struct Workload {
  DecoderShape shape;
  int batch_size = 256;
  int length = 64;
  int steps = 4;

  void Register(OptionSet& options) {
    shape.Register(options);
    options.Add("vocabulary", &shape.vocabulary, 4, 1e6, "Number of token ids");
    options.Add("memory-width", &shape.memory_width, 1, 4096, "Width of the tower's output");
    options.Add("batch-size", &batch_size, 1, 65536, "Comments in a batch");
    options.Add("length", &length, 1, 4096, "Tokens in each comment");
    options.Add("steps", &steps, 1, 1e6, "Steps that are timed");
  }
};

Parameters NewParameters(Device& device, const DecoderShape& shape) {
  Layout layout;
  shape.AddSegments(layout);
  Model model = Model::Zeros({}, layout);
  shape.Initialise(model, 0);
  return UploadModel(device, model, layout);
}

void Measure(Device& device, const Workload& work) {
  Random random(0, "comments");
  std::vector<int32_t> ids(int64_t{work.batch_size} * work.length);
  for (int32_t& id : ids) id = kEndToken + random.Below(work.shape.vocabulary - kEndToken);
  std::vector<Comment> comments(work.batch_size);
  for (int index = 0; index < work.batch_size; ++index) {
    comments[index] = {{2 * index, 2 * index + 1},
                       std::span(ids).subspan(int64_t{index} * work.length, work.length)};
  }
  const MatrixBuffer encodings(device, 2 * work.batch_size * kVectorsPerPosition,
                               work.shape.memory_width, device.operand_type());
  Parameters parameters = NewParameters(device, work.shape);
  Decoder decoder(device, work.shape, parameters, {}, work.batch_size, std::ssize(ids));
  Optimizer optimizer(device, parameters,
                      testing::ParseOptions<OptimizerOptions>("--optimizer=adam"));
  const Buffer<double> metrics(device, Metric::kCount);
  const Buffer<double> sums(device, 2);
  const std::unique_ptr<Replayer> replayer = device.NewReplayer();
  int64_t step = 0;
  const auto run = [&](int steps) {
    for (int done = 0; done < steps; ++done) {
      const SentComments sent = decoder.Send(comments, random.Fork(++step));
      optimizer.BeginStep(step, 1e-4, 1 / (kGradientScale * sent.tokens));
      replayer->Run(sent.shape, [&] {
        decoder.Step(encodings, metrics.data());
        optimizer.Update(sums.data(), sums.data() + 1);
      });
    }
    device.Synchronize();
  };

  run(device.is_gpu() ? 10 : 1);
  const Stopwatch wall;
  const std::clock_t start = std::clock();
  run(work.steps);
  const double tokens = static_cast<double>(work.steps) * ids.size();
  const double cpu_seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  Report("tokens-per-second", fmt::format("{:.0f}", tokens / wall.Seconds()));
  Report("tokens-per-cpu-second", fmt::format("{:.0f}", tokens / cpu_seconds));
}

}  // namespace
}  // namespace hone::commentary

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, commentary::kUsage, [](Tool& tool) {
    commentary::Workload work;
    DeviceOptions device_options;
    work.Register(tool.options());
    device_options.Register(tool.options());
    tool.Parse(0, 0);
    commentary::Measure(*OpenDevice(device_options), work);
  });
}
