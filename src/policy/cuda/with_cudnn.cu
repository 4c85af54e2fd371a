#include <cudnn.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/shared_library.h"
#include "compute/cuda/runtime.cuh"
#include "policy/convolutions.h"

namespace hone::policy {
namespace {

using cuda::Owned;

const SharedLibrary& Cudnn() {
  static const SharedLibrary library("libcudnn.so." + std::to_string(CUDNN_MAJOR));
  return library;
}

HONE_IMPORT(Cudnn, cudnnConvolutionBackwardData);
HONE_IMPORT(Cudnn, cudnnConvolutionBackwardFilter);
HONE_IMPORT(Cudnn, cudnnConvolutionBiasActivationForward);
HONE_IMPORT(Cudnn, cudnnConvolutionForward);
HONE_IMPORT(Cudnn, cudnnCreate);
HONE_IMPORT(Cudnn, cudnnCreateActivationDescriptor);
HONE_IMPORT(Cudnn, cudnnCreateConvolutionDescriptor);
HONE_IMPORT(Cudnn, cudnnCreateFilterDescriptor);
HONE_IMPORT(Cudnn, cudnnCreateTensorDescriptor);
HONE_IMPORT(Cudnn, cudnnDestroy);
HONE_IMPORT(Cudnn, cudnnDestroyActivationDescriptor);
HONE_IMPORT(Cudnn, cudnnDestroyConvolutionDescriptor);
HONE_IMPORT(Cudnn, cudnnDestroyFilterDescriptor);
HONE_IMPORT(Cudnn, cudnnDestroyTensorDescriptor);
HONE_IMPORT(Cudnn, cudnnGetConvolutionBackwardDataAlgorithm_v7);
HONE_IMPORT(Cudnn, cudnnGetConvolutionBackwardDataWorkspaceSize);
HONE_IMPORT(Cudnn, cudnnGetConvolutionBackwardFilterAlgorithm_v7);
HONE_IMPORT(Cudnn, cudnnGetConvolutionBackwardFilterWorkspaceSize);
HONE_IMPORT(Cudnn, cudnnGetConvolutionForwardAlgorithm_v7);
HONE_IMPORT(Cudnn, cudnnGetConvolutionForwardWorkspaceSize);
HONE_IMPORT(Cudnn, cudnnGetErrorString);
HONE_IMPORT(Cudnn, cudnnSetActivationDescriptor);
HONE_IMPORT(Cudnn, cudnnSetConvolution2dDescriptor);
HONE_IMPORT(Cudnn, cudnnSetConvolutionMathType);
HONE_IMPORT(Cudnn, cudnnSetFilter4dDescriptor);
HONE_IMPORT(Cudnn, cudnnSetStream);
HONE_IMPORT(Cudnn, cudnnSetTensor4dDescriptor);

constexpr int kBoardSide = 8;
constexpr size_t kLargestWorkspace = size_t{1} << 30;
constexpr float kZero = 0;
constexpr float kOne = 1;
// The one algorithm for which every form of the fused call is documented.
constexpr auto kFusedAlgorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;

void Check(cudnnStatus_t status, std::source_location where = std::source_location::current()) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw Error(std::string("cuDNN: ") + cudnnGetErrorString(status), where);
  }
}

template <auto kDestroy, class Handle>
Owned<Handle, kDestroy> Create(cudnnStatus_t (*create)(Handle*)) {
  Handle handle = nullptr;
  Check(create(&handle));
  return Owned<Handle, kDestroy>(handle);
}

using TensorShape = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

TensorShape ChannelsLast(cudnnDataType_t type, int positions, int side, int channels) {
  TensorShape shape = Create<cudnnDestroyTensorDescriptor>(cudnnCreateTensorDescriptor);
  Check(cudnnSetTensor4dDescriptor(shape.get(), CUDNN_TENSOR_NHWC, type, positions, channels, side,
                                   side));
  return shape;
}

// A convolution of one size, and the algorithms for it.
struct Plan {
  TensorShape input;
  TensorShape output;
  TensorShape bias;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> kernel;
  cudnnConvolutionFwdAlgo_t forward = kFusedAlgorithm;
  cudnnConvolutionBwdDataAlgo_t to_input = {};
  cudnnConvolutionBwdFilterAlgo_t to_kernel = {};
  size_t workspace_bytes = 0;
  void* workspace = nullptr;
};

class CudnnConvolutions final : public Convolutions {
 public:
  CudnnConvolutions(Device& device, const Partition& partition, std::vector<Filter> filters)
      : device_(device), filters_(std::move(filters)), mean_factor_(1.0F / partition.capacity()) {
    Check(cudnnSetStream(handle_.get(), cuda::StreamOf(device)));
    Check(cudnnSetConvolution2dDescriptor(convolution_.get(), /*pad_h=*/1, /*pad_w=*/1, /*u=*/1,
                                          /*v=*/1, /*dilation_h=*/1, /*dilation_w=*/1,
                                          CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    // The default would round fp32 operands to TF32.
    Check(cudnnSetConvolutionMathType(convolution_.get(),
                                      mixed() ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH));
    Check(cudnnSetActivationDescriptor(relu_.get(), CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN,
                                       0));
  }

  void Prepare() override {}

  void Forward(int index, const Part& part, const Matrix& input, const Matrix& output,
               Write write) override {
    const Filter& filter = filters_[index];
    const Plan& plan = PlanFor(filter, part.count);
    if (filter.bias) {
      // It also wants a tensor to add, which may be the output, and here has the factor zero.
      Check(cudnnConvolutionBiasActivationForward(
          handle_.get(), &kOne, plan.input.get(), input.data, plan.kernel.get(),
          filter.weights.data, convolution_.get(), plan.forward, plan.workspace,
          plan.workspace_bytes, &kZero, plan.output.get(), output.data, plan.bias.get(),
          filter.bias.data, relu_.get(), plan.output.get(), output.data));
    } else {
      Check(cudnnConvolutionForward(handle_.get(), &kOne, plan.input.get(), input.data,
                                    plan.kernel.get(), filter.weights.data, convolution_.get(),
                                    plan.forward, plan.workspace, plan.workspace_bytes,
                                    write == Write::kAdd ? &kOne : &kZero, plan.output.get(),
                                    output.data));
    }
  }

  void Backward(int index, const Part& part, const Matrix& input, const Matrix& output_gradient,
                const Matrix& input_gradient) override {
    const Filter& filter = filters_[index];
    const Plan& plan = PlanFor(filter, part.count);
    Check(cudnnConvolutionBackwardFilter(
        handle_.get(), &mean_factor_, plan.input.get(), input.data, plan.output.get(),
        output_gradient.data, convolution_.get(), plan.to_kernel, plan.workspace,
        plan.workspace_bytes, &kZero, plan.kernel.get(), filter.gradients.data));
    if (!input_gradient) return;
    Check(cudnnConvolutionBackwardData(handle_.get(), &kOne, plan.kernel.get(), filter.weights.data,
                                       plan.output.get(), output_gradient.data, convolution_.get(),
                                       plan.to_input, plan.workspace, plan.workspace_bytes, &kZero,
                                       plan.input.get(), input_gradient.data));
  }

  // The two events also take the second stream into a capture, and out again.
  void StartBackward(int index, const Part& part, const Matrix& input,
                     const Matrix& output_gradient) override {
    cuda::Check(cudaEventRecord(operands_ready_.get(), cuda::StreamOf(device_)));
    cuda::Check(cudaStreamWaitEvent(beside_.get(), operands_ready_.get(), 0));
    Check(cudnnSetStream(handle_.get(), beside_.get()));
    Backward(index, part, input, output_gradient, {});
    Check(cudnnSetStream(handle_.get(), cuda::StreamOf(device_)));
    cuda::Check(cudaEventRecord(gradient_ready_.get(), beside_.get()));
    started_ = true;
  }

  void FinishBackward(int /*filter*/, int /*positions*/) override {
    if (!std::exchange(started_, false)) return;
    cuda::Check(cudaStreamWaitEvent(cuda::StreamOf(device_), gradient_ready_.get(), 0));
  }

 private:
  bool mixed() const { return device_.operand_type() == ElementType::kHalf; }

  // A Replayer runs each shape eagerly before it captures it, so no plan is made in a capture.
  const Plan& PlanFor(const Filter& filter, int positions) {
    const std::array key = {positions, filter.inputs(), filter.outputs(), filter.bias ? 1 : 0};
    const auto found = plans_.find(key);
    if (found != plans_.end()) return found->second;
    Plan plan = Describe(filter, positions);
    ChooseAlgorithms(filter, plan);
    if (workspaces_.empty() || workspaces_.back().size() < plan.workspace_bytes) {
      workspaces_.emplace_back(device_, plan.workspace_bytes);
    }
    plan.workspace = workspaces_.back().data();
    return plans_.emplace(key, std::move(plan)).first->second;
  }

  Plan Describe(const Filter& filter, int positions) const {
    const cudnnDataType_t type = mixed() ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
    Plan plan = {ChannelsLast(type, positions, kBoardSide, filter.inputs()),
                 ChannelsLast(type, positions, kBoardSide, filter.outputs()),
                 ChannelsLast(type, 1, 1, filter.outputs()),
                 Create<cudnnDestroyFilterDescriptor>(cudnnCreateFilterDescriptor)};
    Check(cudnnSetFilter4dDescriptor(plan.kernel.get(), type, CUDNN_TENSOR_NHWC, filter.outputs(),
                                     filter.inputs(), 3, 3));
    return plan;
  }

  void ChooseAlgorithms(const Filter& filter, Plan& plan) const {
    const auto input = plan.input.get();
    const auto output = plan.output.get();
    const auto kernel = plan.kernel.get();
    if (filter.bias) {
      Check(cudnnGetConvolutionForwardWorkspaceSize(handle_.get(), input, kernel,
                                                    convolution_.get(), output, plan.forward,
                                                    &plan.workspace_bytes));
    } else {
      plan.forward = Choose<cudnnConvolutionFwdAlgoPerf_t>(
          cudnnGetConvolutionForwardAlgorithm_v7, cudnnGetConvolutionForwardWorkspaceSize, plan,
          input, kernel, convolution_.get(), output);
    }
    if (!filter.gradients) return;
    plan.to_input = Choose<cudnnConvolutionBwdDataAlgoPerf_t>(
        cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnnGetConvolutionBackwardDataWorkspaceSize,
        plan, kernel, output, convolution_.get(), input);
    plan.to_kernel = Choose<cudnnConvolutionBwdFilterAlgoPerf_t>(
        cudnnGetConvolutionBackwardFilterAlgorithm_v7,
        cudnnGetConvolutionBackwardFilterWorkspaceSize, plan, input, output, convolution_.get(),
        kernel);
  }

  // Takes the deterministic algorithm that cuDNN expects to be fastest, and makes room for it.
  // Timing them could choose differently each time, and a resumed run would then differ.
  template <class Candidate, class Rank, class Measure, class... Descriptors>
  decltype(Candidate::algo) Choose(Rank rank, Measure measure, Plan& plan,
                                   Descriptors... descriptors) const {
    // Each algorithm may be listed with and without tensor cores.
    std::array<Candidate, 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT> candidates = {};
    int count = 0;
    Check(rank(handle_.get(), descriptors..., candidates.size(), &count, candidates.data()));
    for (const Candidate& candidate : std::span(candidates).first(count)) {
      size_t bytes = 0;
      if (candidate.status == CUDNN_STATUS_SUCCESS &&
          candidate.determinism == CUDNN_DETERMINISTIC &&
          measure(handle_.get(), descriptors..., candidate.algo, &bytes) == CUDNN_STATUS_SUCCESS &&
          bytes <= kLargestWorkspace) {
        plan.workspace_bytes = std::max(plan.workspace_bytes, bytes);
        return candidate.algo;
      }
    }
    throw Error("cuDNN has no deterministic algorithm for this convolution; try a smaller batch",
                std::source_location::current());
  }

  Device& device_;
  std::vector<Filter> filters_;
  float mean_factor_;
  cuda::Stream beside_ = cuda::NewStream();
  cuda::Event operands_ready_ = cuda::NewEvent();
  cuda::Event gradient_ready_ = cuda::NewEvent();
  bool started_ = false;
  Owned<cudnnHandle_t, cudnnDestroy> handle_ = Create<cudnnDestroy>(cudnnCreate);
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution_ =
      Create<cudnnDestroyConvolutionDescriptor>(cudnnCreateConvolutionDescriptor);
  Owned<cudnnActivationDescriptor_t, cudnnDestroyActivationDescriptor> relu_ =
      Create<cudnnDestroyActivationDescriptor>(cudnnCreateActivationDescriptor);
  std::map<std::array<int, 4>, Plan> plans_;
  // Ever larger. Graphs may still point into the earlier ones.
  std::vector<Buffer<std::byte>> workspaces_;
};

std::unique_ptr<Convolutions> New(Device& device, const Partition& partition,
                                  std::vector<Filter> filters) {
  return std::make_unique<CudnnConvolutions>(device, partition, std::move(filters));
}

}  // namespace

const ConvolutionMaker kNewCudnnConvolutions = New;

}  // namespace hone::policy
