#pragma once

// Between a model on the host and its flat buffer on a device.

#include "nnet/model.h"
#include "optim/parameters.h"

namespace hone {

Parameters UploadModel(Device& device, const Model& model, Layout layout);
// The same without room for gradients.
Parameters UploadWeights(Device& device, const Model& model, Layout layout);

// `flat` is any device buffer with this layout: the weights, or an average of them.
Model DownloadModel(Device& device, ModelHeader header, const Layout& layout, const float* flat);

}  // namespace hone
