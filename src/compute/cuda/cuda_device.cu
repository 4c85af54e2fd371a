#include <cublas_v2.h>

#include "base/shared_library.h"
#include "compute/buffer.h"
#include "compute/cuda/open_gpu.h"
#include "compute/cuda/streaming.cuh"

namespace hone::cuda {
namespace {

// What cuBLAS asks for on Hopper. It cannot allocate while a graph is being captured.
constexpr size_t kBlasWorkspaceBytes = size_t{32} << 20;
constexpr int kOldestMajorVersion = 8;

const SharedLibrary& Cublas() {
  static const SharedLibrary library("libcublas.so." + std::to_string(CUBLAS_VER_MAJOR));
  return library;
}

// The header overloads this function, so its name alone does not give its type.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType_t, int, const void*,
                              cudaDataType_t, int, const void*, void*, cudaDataType_t, int,
                              cublasComputeType_t, cublasGemmAlgo_t);

HONE_IMPORT_AS(Cublas, cublasGemmEx, GemmEx);
HONE_IMPORT(Cublas, cublasCreate);
HONE_IMPORT(Cublas, cublasDestroy);
HONE_IMPORT(Cublas, cublasGetStatusString);
HONE_IMPORT(Cublas, cublasSetMathMode);
HONE_IMPORT(Cublas, cublasSetStream);
HONE_IMPORT(Cublas, cublasSetWorkspace);

void CheckBlas(cublasStatus_t status,
               std::source_location where = std::source_location::current()) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw Error(std::string("cuBLAS: ") + cublasGetStatusString(status), where);
  }
}

cudaDataType_t TypeOf(const Matrix& matrix) {
  return matrix.type == ElementType::kHalf ? CUDA_R_16F : CUDA_R_32F;
}

cublasOperation_t Order(const Factor& factor) {
  return factor.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

class CudaDevice final : public Device {
 public:
  CudaDevice(int number, const cudaDeviceProp& properties, const DeviceOptions& options)
      : number_(number),
        name_(properties.name),
        uuid_(properties.uuid.bytes, sizeof(properties.uuid.bytes)),
        multiprocessors_(properties.multiProcessorCount),
        options_(options),
        blas_workspace_(*this, kBlasWorkspaceBytes) {
    cublasHandle_t blas = nullptr;
    CheckBlas(cublasCreate(&blas));
    blas_.reset(blas);
    CheckBlas(cublasSetStream(blas, stream()));
    CheckBlas(cublasSetWorkspace(blas, blas_workspace_.data(), kBlasWorkspaceBytes));
    CheckBlas(cublasSetMathMode(blas, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  }

  cudaStream_t stream() const { return stream_.get(); }
  const std::string& uuid() const { return uuid_; }
  int multiprocessors() const { return multiprocessors_; }

  bool is_gpu() const override { return true; }
  ElementType operand_type() const override {
    return mixed() ? ElementType::kHalf : ElementType::kFloat;
  }
  std::string Describe() const override {
    return "the GPU " + name_ + " (number " + std::to_string(number_) +
           (mixed() ? ", mixed precision)" : ", fp32)");
  }

  void* Allocate(size_t bytes) override {
    void* memory = nullptr;
    if (bytes == 0) return memory;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
      throw Error(
          "out of GPU memory: cannot allocate " + std::to_string(((bytes - 1) >> 20) + 1) + " MiB",
          std::source_location::current());
    }
    Check(status);
    Zero(memory, bytes);
    Synchronize();  // Other streams may write to it next.
    return memory;
  }
  void Free(void* memory, size_t /*bytes*/) noexcept override { cudaFree(memory); }

  void Upload(void* to, const void* from, size_t bytes) override {
    Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream()));
    Synchronize();
  }
  void Download(void* to, const void* from, size_t bytes) override {
    Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream()));
    Synchronize();
  }
  void Copy(void* to, const void* from, size_t bytes) override {
    Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream()));
  }
  void Zero(void* memory, size_t bytes) override {
    if (bytes > 0) Check(cudaMemsetAsync(memory, 0, bytes, stream()));
  }
  void Synchronize() override { Check(cudaStreamSynchronize(stream())); }

  // cuBLAS is column-major, so it is given the transposed product: right' * left'.
  void Multiply(const Factor& left, const Factor& right, const Matrix& product,
                Write write) override {
    const float alpha = 1;
    const float beta = write == Write::kAdd ? 1 : 0;
    const bool use_tf32 = mixed() && !exact_products_ && left.matrix.type == ElementType::kFloat;
    CheckBlas(cublasGemmEx(blas_.get(), Order(right), Order(left), product.cols, product.rows,
                           left.cols(), &alpha, right.matrix.data, TypeOf(right.matrix),
                           right.matrix.stride, left.matrix.data, TypeOf(left.matrix),
                           left.matrix.stride, &beta, product.data, TypeOf(product), product.stride,
                           use_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                           CUBLAS_GEMM_DEFAULT));
  }

  bool SetExactProducts(bool exact) override { return std::exchange(exact_products_, exact); }

  std::unique_ptr<ByteFeed> NewFeed(size_t capacity) override {
    return NewPinnedFeed(*this, capacity);
  }
  std::unique_ptr<Replayer> NewReplayer() override {
    return NewGraphReplayer(*this, options_.cuda_graphs);
  }

 private:
  bool mixed() const { return options_.precision == Precision::kMixed; }

  int number_;
  std::string name_;
  std::string uuid_;
  int multiprocessors_;
  DeviceOptions options_;
  bool exact_products_ = false;
  Stream stream_ = NewStream();
  Buffer<std::byte> blas_workspace_;
  Owned<cublasHandle_t, cublasDestroy> blas_;
};

}  // namespace

cudaStream_t StreamOf(Device& device) { return static_cast<CudaDevice&>(device).stream(); }

int MultiprocessorsOf(Device& device) { return static_cast<CudaDevice&>(device).multiprocessors(); }

std::string UuidOf(Device& gpu) { return static_cast<CudaDevice&>(gpu).uuid(); }

OpenResult OpenGpu(const DeviceOptions& options) {
  OpenResult result;
  int count = 0;
  const cudaError_t found = cudaGetDeviceCount(&count);
  result.failure = found == cudaErrorInsufficientDriver
                       ? "there is no NVIDIA driver, or it is too old for this build"
                       : std::string("CUDA finds no GPU (") + cudaGetErrorString(found) + ")";
  for (int index = 0; found == cudaSuccess && index < count; ++index) {
    if (options.local_ranks > 1 && index != options.local_rank % count) continue;
    cudaDeviceProp properties = {};
    Check(cudaGetDeviceProperties(&properties, index));
    if (properties.major < kOldestMajorVersion) {
      result.failure = std::string(properties.name) + " is older than compute capability 8.0";
      continue;
    }
    const cudaError_t opened = cudaSetDevice(index);
    try {
      Check(opened);
      return {.device = std::make_unique<CudaDevice>(index, properties, options), .failure = ""};
    } catch (const MissingLibrary& error) {
      return {.device = nullptr, .failure = error.what()};
    } catch (const Error& error) {
      cudaGetLastError();
      // A GPU that opens and then fails has too little memory left.
      result.busy |= opened == cudaSuccess || opened == cudaErrorDevicesUnavailable ||
                     opened == cudaErrorMemoryAllocation;
      result.failure = std::string("no GPU can be opened (") + error.what() + ")";
    }
  }
  return result;
}

}  // namespace hone::cuda
