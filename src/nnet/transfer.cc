#include "nnet/transfer.h"

namespace hone {

Parameters UploadWeights(Device& device, const Model& model, Layout layout) {
  model.CheckFits(layout);
  Parameters parameters(device, {});
  parameters.layout = std::move(layout);
  parameters.weights = Buffer<float>(device, parameters.layout.size());
  for (const Segment& segment : parameters.layout.segments()) {
    device.Upload(parameters.weights.data() + segment.offset, model[segment.name].data(),
                  segment.size * sizeof(float));
  }
  return parameters;
}

Parameters UploadModel(Device& device, const Model& model, Layout layout) {
  Parameters parameters = UploadWeights(device, model, std::move(layout));
  parameters.gradients = Buffer<float>(device, parameters.layout.size());
  return parameters;
}

Model DownloadModel(Device& device, ModelHeader header, const Layout& layout, const float* flat) {
  Model model = Model::Zeros(std::move(header), layout);
  for (const Segment& segment : layout.segments()) {
    device.Download(model[segment.name].data(), flat + segment.offset,
                    segment.size * sizeof(float));
  }
  return model;
}

}  // namespace hone
