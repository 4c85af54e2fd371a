#pragma once

#include <string>

#include "nnet/model.h"

namespace hone::policy {

enum class ExportFormat {
  // Our own planes and moves.
  kOnnx,
  // Those of Leela Chess Zero.
  kLc0,
};

// The bytes of an ONNX file.
std::string Export(Model model, ExportFormat format);

}  // namespace hone::policy
