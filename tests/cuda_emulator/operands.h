#pragma once

// How the emulated libraries read and write their operands.

#include <cublas_v2.h>
#include <cuda_fp16.h>

namespace cuda_emulator {

// TF32 keeps 10 of a float's 23 fraction bits.
inline float RoundToTf32(float value) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1fffU);
}

// A column-major matrix as contiguous floats.
inline std::vector<float> Widen(const void* data, cudaDataType_t type, int rows, int cols,
                                int stride, bool tf32) {
  std::vector<float> values;
  values.reserve(static_cast<size_t>(rows) * cols);
  for (int64_t col = 0; col < cols; ++col) {
    for (int64_t at = col * stride; at < col * stride + rows; ++at) {
      const float value = type == CUDA_R_16F
                              ? __half2float(static_cast<const __half_raw*>(data)[at])
                              : static_cast<const float*>(data)[at];
      values.push_back(tf32 ? RoundToTf32(value) : value);
    }
  }
  return values;
}

inline void Narrow(const std::vector<float>& values, void* data, cudaDataType_t type, int rows,
                   int stride) {
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t at = i / rows * stride + i % rows;
    if (type == CUDA_R_16F) {
      static_cast<__half_raw*>(data)[at] = __float2half(values[i]);
    } else {
      static_cast<float*>(data)[at] = values[i];
    }
  }
}

}  // namespace cuda_emulator
