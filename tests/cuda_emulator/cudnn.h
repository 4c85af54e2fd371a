#pragma once

// The part of cuDNN's C API that convolves channels-last tensors. It checks descriptors, alignment
// and workspace, rounds to TF32 where cuDNN may, and lists first the algorithms that a caller must
// pass over.

#include <cuda_runtime.h>

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.

#define CUDNN_MAJOR 9

enum cudnnStatus_t { CUDNN_STATUS_SUCCESS, CUDNN_STATUS_BAD_PARAM, CUDNN_STATUS_NOT_SUPPORTED };
enum cudnnDataType_t { CUDNN_DATA_FLOAT, CUDNN_DATA_HALF };
enum cudnnTensorFormat_t { CUDNN_TENSOR_NHWC = 1 };
enum cudnnConvolutionMode_t { CUDNN_CROSS_CORRELATION = 1 };
enum cudnnMathType_t { CUDNN_DEFAULT_MATH, CUDNN_TENSOR_OP_MATH, CUDNN_FMA_MATH };
enum cudnnActivationMode_t { CUDNN_ACTIVATION_SIGMOID, CUDNN_ACTIVATION_RELU };
enum cudnnNanPropagation_t { CUDNN_NOT_PROPAGATE_NAN };
enum cudnnDeterminism_t { CUDNN_NON_DETERMINISTIC, CUDNN_DETERMINISTIC };
enum cudnnConvolutionFwdAlgo_t : int {
  CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
  CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
  CUDNN_CONVOLUTION_FWD_ALGO_COUNT = 8,
};
enum cudnnConvolutionBwdDataAlgo_t : int {};
enum cudnnConvolutionBwdFilterAlgo_t : int {};

struct cudnnContext {
  cudaStream_t stream = nullptr;
  // Work on any other is deferred.
  cudaStream_t first_stream = nullptr;
};
// For a filter, `n` counts the outputs and `c` the inputs.
struct cudnnTensorStruct {
  cudnnDataType_t type;
  int n, c, h, w;

  bool operator==(const cudnnTensorStruct&) const = default;
};
struct cudnnFilterStruct {
  cudnnTensorStruct shape;
};
struct cudnnConvolutionStruct {
  int pad_h = -1;
  int pad_w = -1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};
struct cudnnActivationStruct {
  cudnnActivationMode_t mode;
};
using cudnnHandle_t = cudnnContext*;
using cudnnTensorDescriptor_t = cudnnTensorStruct*;
using cudnnFilterDescriptor_t = cudnnFilterStruct*;
using cudnnConvolutionDescriptor_t = cudnnConvolutionStruct*;
using cudnnActivationDescriptor_t = cudnnActivationStruct*;

namespace cuda_emulator {

template <class T>
cudnnStatus_t NewObject(T** object) {
  *object = new T();
  return CUDNN_STATUS_SUCCESS;
}

template <class T>
cudnnStatus_t DeleteObject(T* object) {
  delete object;
  return CUDNN_STATUS_SUCCESS;
}

template <class Algorithm>
struct Candidate {
  Algorithm algo;
  cudnnStatus_t status;
  cudnnDeterminism_t determinism;
};

// The descriptors of a call, in any of its three orders.
struct Convolution {
  Convolution(cudnnTensorDescriptor_t input, cudnnFilterDescriptor_t kernel,
              cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t output)
      : x(*input), w(kernel->shape), y(*output), settings(*conv) {}
  Convolution(cudnnFilterDescriptor_t kernel, cudnnTensorDescriptor_t output,
              cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t input)
      : Convolution(input, kernel, conv, output) {}
  Convolution(cudnnTensorDescriptor_t input, cudnnTensorDescriptor_t output,
              cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t kernel)
      : Convolution(input, kernel, conv, output) {}

  cudnnStatus_t Check() const;
  cudnnStatus_t Workspace(int algorithm, size_t* bytes) const;

  cudnnTensorStruct x, w, y;
  cudnnConvolutionStruct settings;
};

// Only algorithm 1 will do. 0 is not deterministic, and 2 is not supported.
template <class Algorithm, class First, class Second, class Last>
cudnnStatus_t Rank(cudnnHandle_t /*handle*/, First first, Second second,
                   cudnnConvolutionDescriptor_t conv, Last last, int wanted, int* count,
                   Candidate<Algorithm>* candidates) {
  const Candidate<Algorithm> all[] = {
      {Algorithm{2}, CUDNN_STATUS_NOT_SUPPORTED, CUDNN_DETERMINISTIC},
      {Algorithm{0}, CUDNN_STATUS_SUCCESS, CUDNN_NON_DETERMINISTIC},
      {Algorithm{1}, CUDNN_STATUS_SUCCESS, CUDNN_DETERMINISTIC}};
  for (*count = 0; *count < wanted && *count < 3; ++*count) candidates[*count] = all[*count];
  return Convolution(first, second, conv, last).Check();
}

template <class Algorithm, class First, class Second, class Last>
cudnnStatus_t Measure(cudnnHandle_t /*handle*/, First first, Second second,
                      cudnnConvolutionDescriptor_t conv, Last last, Algorithm algorithm,
                      size_t* bytes) {
  return Convolution(first, second, conv, last).Workspace(algorithm, bytes);
}

}  // namespace cuda_emulator

#define HONE_CUDNN_OBJECT(name, type)                                       \
  inline constexpr auto cudnnCreate##name = cuda_emulator::NewObject<type>; \
  inline constexpr auto cudnnDestroy##name = cuda_emulator::DeleteObject<type>

HONE_CUDNN_OBJECT(, cudnnContext);
HONE_CUDNN_OBJECT(TensorDescriptor, cudnnTensorStruct);
HONE_CUDNN_OBJECT(FilterDescriptor, cudnnFilterStruct);
HONE_CUDNN_OBJECT(ConvolutionDescriptor, cudnnConvolutionStruct);
HONE_CUDNN_OBJECT(ActivationDescriptor, cudnnActivationStruct);

#define HONE_CUDNN_DIRECTION(name, short_name, ...)                           \
  using cudnnConvolution##short_name##AlgoPerf_t =                            \
      cuda_emulator::Candidate<cudnnConvolution##short_name##Algo_t>;         \
  inline constexpr auto cudnnGetConvolution##name##Algorithm_v7 =             \
      cuda_emulator::Rank<cudnnConvolution##short_name##Algo_t, __VA_ARGS__>; \
  inline constexpr auto cudnnGetConvolution##name##WorkspaceSize =            \
      cuda_emulator::Measure<cudnnConvolution##short_name##Algo_t, __VA_ARGS__>

HONE_CUDNN_DIRECTION(Forward, Fwd, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t,
                     cudnnTensorDescriptor_t);
HONE_CUDNN_DIRECTION(BackwardData, BwdData, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t,
                     cudnnTensorDescriptor_t);
HONE_CUDNN_DIRECTION(BackwardFilter, BwdFilter, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t,
                     cudnnFilterDescriptor_t);

const char* cudnnGetErrorString(cudnnStatus_t status);
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream);
cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w);
cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w);
cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t conv, int pad_h,
                                              int pad_w, int u, int v, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t compute_type);
cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t conv, cudnnMathType_t math);
cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activation,
                                           cudnnActivationMode_t mode, cudnnNanPropagation_t nan,
                                           double coefficient);

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t x_shape, const void* x,
                                      cudnnFilterDescriptor_t w_shape, const void* w,
                                      cudnnConvolutionDescriptor_t conv,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      size_t workspace_bytes, const void* beta,
                                      cudnnTensorDescriptor_t y_shape, void* y);
cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_shape, const void* x,
    cudnnFilterDescriptor_t w_shape, const void* w, cudnnConvolutionDescriptor_t conv,
    cudnnConvolutionFwdAlgo_t algorithm, void* workspace, size_t workspace_bytes,
    const void* z_factor, cudnnTensorDescriptor_t z_shape, const void* z,
    cudnnTensorDescriptor_t bias_shape, const void* bias, cudnnActivationDescriptor_t activation,
    cudnnTensorDescriptor_t y_shape, void* y);
cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t w_shape, const void* w,
                                           cudnnTensorDescriptor_t dy_shape, const void* dy,
                                           cudnnConvolutionDescriptor_t conv,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           size_t workspace_bytes, const void* beta,
                                           cudnnTensorDescriptor_t dx_shape, void* dx);
cudnnStatus_t cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_shape, const void* x,
    cudnnTensorDescriptor_t dy_shape, const void* dy, cudnnConvolutionDescriptor_t conv,
    cudnnConvolutionBwdFilterAlgo_t algorithm, void* workspace, size_t workspace_bytes,
    const void* beta, cudnnFilterDescriptor_t dw_shape, void* dw);

// NOLINTEND(readability-identifier-naming)
