#pragma once

// Models in either format, safetensors or nnet3. The content tells which a file is.

#include <string>
#include <vector>

#include "nnet/model.h"
#include "nnet/model_summary.h"

namespace hone {

Model ReadAnyModel(const std::string& name);
// An nnet3 model is written as an nnet3 file, even if it was read from a checkpoint.
void WriteAnyModel(const Model& model, Output& output);

Model AverageAnyModels(const std::vector<std::string>& files, const std::vector<double>& weights);
Facts SummarizeAnyModel(const std::string& name);

}  // namespace hone
