// CUDA's memory, and the one __global__ function that runs every grid body.
#include <cuda_runtime.h>
#include <unistd.h>

#include <climits>
#include <fstream>

#include "kernels/launch/grid_device.hpp"

namespace voxfit::kernels {
namespace {

template <class Body>
__global__ void __launch_bounds__(Body::threads) run_body(const Body body) {
  __shared__ typename Body::Shared shared;
  for (Index phase = 0; phase < body.phases; ++phase) {
    if (phase > 0) __syncthreads();
    body(phase, blockIdx.x, threadIdx.x, shared);
  }
}

void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  throw DeviceError("CUDA failed while " + std::string(doing) + ": " + cudaGetErrorString(status));
}

/// The kernel module's own account, such as 535.104.05. Empty where none is loaded.
std::string driver_release() {
  std::string release;
  std::ifstream("/sys/module/nvidia/version") >> release;
  return release;
}

class CudaDevice final : public GridDevice<CudaDevice> {
 public:
  explicit CudaDevice(int index) : index_(index) {
    select();
    check(cudaGetDeviceProperties(&properties_, index), "reading the GPU's properties");
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
  }

  ~CudaDevice() override {
    release_scratch();
    cudaStreamDestroy(stream_);
  }

  std::string name() const override { return "cuda:" + std::to_string(index_); }

  std::string description() const override {
    return std::string(static_cast<const char*>(properties_.name)) + ", compute capability " +
           std::to_string(properties_.major) + "." + std::to_string(properties_.minor);
  }

  std::string identity() const override {
    std::string text = description() + ", " + driver_release() + ", ";
    for (const char byte : properties_.uuid.bytes) text += std::to_string(byte) + ".";
    return text;
  }

  std::size_t memory() const override {
    select();
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "asking for the free memory");
    return free;
  }

  void* allocate(std::size_t bytes) override {
    select();
    void* data = nullptr;
    check(cudaMalloc(&data, bytes), "allocating " + std::to_string(bytes >> 20) + " MiB");
    return data;
  }

  void release(void* data) noexcept override {
    // A queued kernel may still use the memory. An error here is sticky and shows at the next call.
    cudaSetDevice(index_);
    cudaStreamSynchronize(stream_);
    cudaFree(data);
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    copy(to, from, bytes, cudaMemcpyHostToDevice);
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    copy(to, from, bytes, cudaMemcpyDeviceToHost);
  }

  void clear(void* data, std::size_t bytes) override {
    select();
    check(cudaMemsetAsync(data, 0, bytes, stream_), "clearing memory");
  }

  void wait() override { check(cudaStreamSynchronize(stream_), "running a kernel"); }

  /// A graph costs the host one call, however many kernels it has.
  std::function<void()> record(std::function<void()> work) override {
    reserve_for_recording();
    select();
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal), "recording a graph");
    cudaGraph_t graph = nullptr;
    try {
      work();
    } catch (...) {
      if (cudaStreamEndCapture(stream_, &graph) == cudaSuccess) cudaGraphDestroy(graph);
      throw;
    }
    check(cudaStreamEndCapture(stream_, &graph), "recording a graph");
    cudaGraphExec_t executable = nullptr;
    const cudaError_t status = cudaGraphInstantiateWithFlags(&executable, graph, 0);
    cudaGraphDestroy(graph);
    check(status, "instantiating a graph");
    return [this, owner = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)] {
      select();
      check(cudaGraphLaunch(owner.get(), stream_), "launching a graph");
    };
  }

  template <class Body>
  void launch(Index blocks, Body body) {
    static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) <= 4096);
    if (blocks > INT_MAX) throw DeviceError("a kernel needs more blocks than a CUDA grid has");
    select();
    std::array<void*, 1> arguments{&body};
    check(cudaLaunchKernel(run_body<Body>, dim3(static_cast<unsigned>(blocks)), dim3(Body::threads),
                           arguments.data(), 0, stream_),
          "launching a kernel");
  }

 private:
  /// The current device belongs to the host thread, which may have used another since.
  void select() const { check(cudaSetDevice(index_), "selecting the GPU"); }

  /// Waits, because the caller may read or free its memory at once.
  void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
    select();
    check(cudaMemcpyAsync(to, from, bytes, kind, stream_), "copying");
    wait();
  }

  int index_;
  cudaDeviceProp properties_{};
  cudaStream_t stream_{};
};

}  // namespace

CudaSurvey survey_cuda() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return {count, {}};
  if (status == cudaSuccess || status == cudaErrorNoDevice)
    return {0, cudaGetErrorString(cudaErrorNoDevice)};
  // The runtime gives the same error for a missing driver and an old one.
  const std::string release = driver_release();
  const std::string cuda = "CUDA " + std::to_string(CUDART_VERSION / 1000);
  if (status != cudaErrorInsufficientDriver)
    return {0, cudaGetErrorString(status), !release.empty()};
  if (release.empty()) return {0, "no NVIDIA driver for " + cuda};
  return {0,
          "NVIDIA's driver " + release + " is too old for " + cuda +
              ", or its libcuda is missing; update it, or build with an older toolkit",
          true};
}

// Under WSL the driver is Windows's own.
bool may_have_cuda() { return !driver_release().empty() || access("/dev/dxg", F_OK) == 0; }

std::unique_ptr<Device> open_cuda(int index) { return std::make_unique<CudaDevice>(index); }

}  // namespace voxfit::kernels
