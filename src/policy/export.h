#pragma once

#include "nnet/model.h"

namespace hone::policy {

enum class ExportFormat {
  // Our own planes and moves.
  kOnnx,
  // Those of Leela Chess Zero.
  kLc0,
};

// Writes an ONNX file. The caller commits the output.
void Export(Model model, ExportFormat format, Output& output);

}  // namespace hone::policy
