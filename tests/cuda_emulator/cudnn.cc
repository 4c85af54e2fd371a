#include <cblas.h>
#include <cudnn.h>
#include <operands.h>

#include <algorithm>
#include <array>
#include <cstring>

using cuda_emulator::Convolution;

namespace {

using Floats = std::vector<float>;

int SizeOf(const cudnnTensorStruct& shape) { return shape.n * shape.c * shape.h * shape.w; }

cudaDataType_t TypeOf(const cudnnTensorStruct& shape) {
  return shape.type == CUDNN_DATA_HALF ? CUDA_R_16F : CUDA_R_32F;
}

Floats Read(const void* data, const cudnnTensorStruct& shape, bool tf32 = false) {
  return cuda_emulator::Widen(data, TypeOf(shape), SizeOf(shape), 1, SizeOf(shape), tf32);
}

enum class Wanted { kOutput, kInput, kKernel };

// Adds one tap's share of the wanted tensor, for `count` neighbouring cells of a row.
void AddTap(const Convolution& conv, Wanted wanted, int count, float* x, float* w, float* y) {
  const int inputs = conv.x.c;
  const int outputs = conv.y.c;
  const int w_stride = conv.w.h * conv.w.w * inputs;
  if (wanted == Wanted::kOutput) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, count, outputs, inputs, 1, x, inputs, w,
                w_stride, 1, y, outputs);
  } else if (wanted == Wanted::kInput) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, count, inputs, outputs, 1, y, outputs, w,
                w_stride, 1, x, inputs);
  } else {
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, outputs, inputs, count, 1, y, outputs, x,
                inputs, 1, w, w_stride);
  }
}

// `tensors` are the output, the input and the kernel. The wanted one is not read.
Floats Convolve(const Convolution& conv, Wanted wanted, std::array<const void*, 3> tensors) {
  const std::array shapes = {conv.y, conv.x, conv.w};
  const auto result = static_cast<size_t>(wanted);
  std::array<Floats, 3> values;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = i == result ? Floats(SizeOf(shapes[i]))
                            : Read(tensors[i], shapes[i], conv.settings.math != CUDNN_FMA_MATH);
  }
  for (int64_t row = 0; row < int64_t{conv.y.n} * conv.y.h; ++row) {
    for (int64_t tap = 0; tap < int64_t{conv.w.h} * conv.w.w; ++tap) {
      const int64_t x_row = row % conv.y.h + tap / conv.w.w - conv.settings.pad_h;
      const int64_t shift = tap % conv.w.w - conv.settings.pad_w;
      const int64_t first = std::max<int64_t>(0, -shift);
      const int64_t end = std::min<int64_t>(conv.y.w, conv.x.w - shift);
      if (x_row < 0 || x_row >= conv.x.h || first >= end) continue;
      const int64_t x_cell = (row / conv.y.h * conv.x.h + x_row) * conv.x.w + first + shift;
      AddTap(conv, wanted, end - first, &values[1][x_cell * conv.x.c], &values[2][tap * conv.x.c],
             &values[0][(row * conv.y.w + first) * conv.y.c]);
    }
  }
  return values[result];
}

struct Call {
  Wanted wanted;
  std::array<const void*, 3> tensors;
  int algorithm;
  void* workspace;
  size_t workspace_bytes;
  const void* alpha;
  const void* beta;
  // What beta multiplies.
  const void* addend;
  // With it comes a ReLU.
  const void* bias = nullptr;
};

cudnnStatus_t Run(cudnnHandle_t handle, const Convolution& conv, const Call& call) {
  size_t needed = 0;
  if (const cudnnStatus_t status = conv.Workspace(call.algorithm, &needed)) return status;
  if (call.algorithm != 1) return CUDNN_STATUS_NOT_SUPPORTED;
  const auto index = static_cast<size_t>(call.wanted);
  const auto is_bad = [](const void* data) {
    return data == nullptr || reinterpret_cast<uintptr_t>(data) % 16 != 0;
  };
  if (call.workspace_bytes < needed || is_bad(call.workspace) ||
      std::ranges::any_of(call.tensors, is_bad) ||
      std::ranges::count(call.tensors, call.tensors[index]) > 1) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  const float alpha = *static_cast<const float*>(call.alpha);
  const float beta = *static_cast<const float*>(call.beta);
  const auto queue =
      handle->stream == handle->first_stream ? cuda_emulator::Queue : cuda_emulator::Defer;
  const cudaError_t queued = queue(handle->stream, [=] {
    std::memset(call.workspace, 0xff, call.workspace_bytes);
    const cudnnTensorStruct shape = std::array{conv.y, conv.x, conv.w}[index];
    Floats result = Convolve(conv, call.wanted, call.tensors);
    const Floats addend = beta == 0 ? Floats(result.size()) : Read(call.addend, shape);
    for (size_t i = 0; i < result.size(); ++i) result[i] = alpha * result[i] + beta * addend[i];
    if (call.bias != nullptr) {
      const Floats bias = Read(call.bias, {shape.type, 1, shape.c, 1, 1});
      for (size_t i = 0; i < result.size(); ++i)
        result[i] = fmaxf(result[i] + bias[i % shape.c], 0);
    }
    cuda_emulator::Narrow(result, const_cast<void*>(call.tensors[index]), TypeOf(shape),
                          SizeOf(shape), SizeOf(shape));
  });
  return queued == cudaSuccess ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

}  // namespace

cudnnStatus_t Convolution::Check() const {
  const cudnnTensorStruct expected = {x.type, x.n, w.n, x.h + 2 * settings.pad_h - w.h + 1,
                                      x.w + 2 * settings.pad_w - w.w + 1};
  if (settings.pad_h < 0 || x.n <= 0 || x.c != w.c || x.type != w.type || y != expected) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  // cuDNN would take these, but slowly.
  const bool suits_tensor_cores = x.c % 8 == 0 && y.c % 8 == 0 && settings.math != CUDNN_FMA_MATH;
  return x.type == CUDNN_DATA_FLOAT || suits_tensor_cores ? CUDNN_STATUS_SUCCESS
                                                          : CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t Convolution::Workspace(int algorithm, size_t* bytes) const {
  *bytes = SizeOf(x);
  return algorithm > 1 ? CUDNN_STATUS_NOT_SUPPORTED : Check();
}

const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_BAD_PARAM ? "CUDNN_STATUS_BAD_PARAM" : "CUDNN_STATUS_NOT_SUPPORTED";
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  if (handle->first_stream == nullptr) handle->first_stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor,
                                         cudnnTensorFormat_t /*format*/, cudnnDataType_t type,
                                         int n, int c, int h, int w) {
  if (std::min({n, c, h, w}) <= 0) return CUDNN_STATUS_BAD_PARAM;
  if (int64_t{n} * c * h * w > INT32_MAX) return CUDNN_STATUS_NOT_SUPPORTED;
  *tensor = {type, n, c, h, w};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  return cudnnSetTensor4dDescriptor(&filter->shape, format, type, k, c, h, w);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t conv, int pad_h,
                                              int pad_w, int u, int v, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t /*mode*/,
                                              cudnnDataType_t compute_type) {
  if (pad_h < 0 || pad_w < 0) return CUDNN_STATUS_BAD_PARAM;
  if (u != 1 || v != 1 || dilation_h != 1 || dilation_w != 1 || compute_type != CUDNN_DATA_FLOAT) {
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  *conv = {pad_h, pad_w};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t conv, cudnnMathType_t math) {
  conv->math = math;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activation,
                                           cudnnActivationMode_t mode,
                                           cudnnNanPropagation_t /*nan*/, double /*coefficient*/) {
  activation->mode = mode;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t x_shape, const void* x,
                                      cudnnFilterDescriptor_t w_shape, const void* w,
                                      cudnnConvolutionDescriptor_t conv,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      size_t workspace_bytes, const void* beta,
                                      cudnnTensorDescriptor_t y_shape, void* y) {
  return Run(handle, {x_shape, w_shape, conv, y_shape},
             {Wanted::kOutput, {y, x, w}, algorithm, workspace, workspace_bytes, alpha, beta, y});
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_shape, const void* x,
    cudnnFilterDescriptor_t w_shape, const void* w, cudnnConvolutionDescriptor_t conv,
    cudnnConvolutionFwdAlgo_t algorithm, void* workspace, size_t workspace_bytes,
    const void* z_factor, cudnnTensorDescriptor_t z_shape, const void* z,
    cudnnTensorDescriptor_t bias_shape, const void* bias, cudnnActivationDescriptor_t activation,
    cudnnTensorDescriptor_t y_shape, void* y) {
  if (activation->mode != CUDNN_ACTIVATION_RELU) return CUDNN_STATUS_NOT_SUPPORTED;
  if (z == nullptr || bias == nullptr || *z_shape != *y_shape ||
      *bias_shape != cudnnTensorStruct{y_shape->type, 1, y_shape->c, 1, 1}) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  return Run(handle, {x_shape, w_shape, conv, y_shape},
             {Wanted::kOutput,
              {y, x, w},
              algorithm,
              workspace,
              workspace_bytes,
              alpha,
              z_factor,
              z,
              bias});
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t w_shape, const void* w,
                                           cudnnTensorDescriptor_t dy_shape, const void* dy,
                                           cudnnConvolutionDescriptor_t conv,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           size_t workspace_bytes, const void* beta,
                                           cudnnTensorDescriptor_t dx_shape, void* dx) {
  return Run(handle, {dx_shape, w_shape, conv, dy_shape},
             {Wanted::kInput, {dy, dx, w}, algorithm, workspace, workspace_bytes, alpha, beta, dx});
}

cudnnStatus_t cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_shape, const void* x,
    cudnnTensorDescriptor_t dy_shape, const void* dy, cudnnConvolutionDescriptor_t conv,
    cudnnConvolutionBwdFilterAlgo_t algorithm, void* workspace, size_t workspace_bytes,
    const void* beta, cudnnFilterDescriptor_t dw_shape, void* dw) {
  return Run(
      handle, {x_shape, dw_shape, conv, dy_shape},
      {Wanted::kKernel, {dy, x, dw}, algorithm, workspace, workspace_bytes, alpha, beta, dw});
}
