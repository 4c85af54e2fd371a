#include "nnet/transfer.h"

namespace hone {

Parameters UploadModel(Device& device, const Model& model, Layout layout) {
  model.CheckFits(layout);
  Parameters parameters(device, std::move(layout));
  for (const Segment& segment : parameters.layout.segments()) {
    device.Upload(parameters.weights.data() + segment.offset, model[segment.name].data(),
                  segment.size * sizeof(float));
  }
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
