// A place where kernels run, and its memory.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

struct EachKernel;
struct ScatterKernel;
struct SumKernel;
struct TileKernel;
struct Schedule;

/// As many as a platen has motions, and a strain components.
inline constexpr Index most_sides = 6;

class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Work is done in the order in which it is given. Use the functions of launch.hpp and `Buffer`
/// in place of the untyped members.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// As `--device` spells it.
  virtual std::string name() const = 0;
  virtual std::string description() const = 0;
  /// Differs between any two cards or drivers. Empty where that is unknown.
  virtual std::string identity() const { return {}; }
  /// True for many scalar threads, false for a few threads that work on packs.
  virtual bool is_gpu() const = 0;
  virtual std::size_t memory() const = 0;
  /// How many threads of the host may give it work at once.
  virtual int threads() const { return 1; }

  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* data) noexcept = 0;
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void clear(void* data, std::size_t bytes) = 0;
  virtual void wait() = 0;

  /// A function that repeats the launches of `work`, at less cost where the device can. `work` may
  /// only launch and clear, and must always make the same calls.
  virtual std::function<void()> record(std::function<void()> work) { return work; }

  /// The same, as a single launch where the device can. That suits only the kernels of multigrid on
  /// levels of a few hundred elements. A recording may call the result, but not this.
  virtual std::function<void()> chain(std::function<void()> work) { return work; }

  /// Calls work(0) to work(sides - 1), which launch the same kernels of a multigrid cycle on
  /// vectors of their own. A GPU takes up to `most_sides`, and makes one launch of each kernel for
  /// them all. The work may then only launch.
  virtual void abreast(Index sides, const std::function<void(Index)>& work) {
    for (Index side = 0; side < sides; ++side) work(side);
  }

  virtual void run(Index count, const EachKernel& kernel) = 0;
  virtual void run(Index tiles, const TileKernel& kernel) = 0;
  virtual void run(const Schedule& schedule, const ScatterKernel& kernel) = 0;
  virtual void run(Index count, Index columns, const SumKernel& kernel, double* sums) = 0;
};

/// An array in device memory. Only kernels may follow `data()`.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  /// The contents are undefined.
  Buffer(Device& device, Index size)
      : data_(size == 0 ? nullptr : static_cast<T*>(device.allocate(bytes(size))),
              Release{&device}),
        size_(size) {}
  Buffer(Device& device, const std::vector<T>& values) : Buffer(device, values.size()) {
    upload(values);
  }

  Index size() const { return data_ ? size_ : 0; }
  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }

  void clear() {
    if (data_) device().clear(data(), bytes(size_));
  }
  void upload(std::span<const T> values, Index first = 0) {
    if (first + values.size() > size()) throw std::logic_error("upload past a buffer's end");
    if (!values.empty()) device().upload(data() + first, values.data(), values.size_bytes());
  }
  std::vector<T> download() const { return download(0, size()); }
  std::vector<T> download(Index first, Index count) const {
    if (first + count > size()) throw std::logic_error("download past a buffer's end");
    std::vector<T> values(count);
    if (count > 0) device().download(values.data(), data() + first, bytes(count));
    return values;
  }

 private:
  struct Release {
    Device* device;
    void operator()(T* data) const noexcept { device->release(data); }
  };

  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
  static std::size_t bytes(Index count) { return count * sizeof(T); }
  Device& device() const { return *data_.get_deleter().device; }

  std::unique_ptr<T, Release> data_;
  Index size_ = 0;
};

/// A vector at every node, padded with zeros.
template <class T>
using NodeBuffer = Buffer<Node<T>>;

template <class T>
NodeBuffer<T> zero_nodes(Device& device, Index node_count) {
  NodeBuffer<T> buffer(device, node_capacity(node_count));
  buffer.clear();
  return buffer;
}

/// The nodes as a flat array of `flat_size` values.
template <class T>
T* flat(NodeBuffer<T>& nodes) {
  return reinterpret_cast<T*>(nodes.data());
}
template <class T>
const T* flat(const NodeBuffer<T>& nodes) {
  return reinterpret_cast<const T*>(nodes.data());
}
template <class T>
Index flat_size(const NodeBuffer<T>& nodes) {
  return 4 * nodes.size();
}

/// How many elements a GPU's block takes at a time.
inline constexpr Index tile_elements = 256;

/// An order in which elements can add to their nodes without atomics.
struct Schedule {
  // On a CPU, rounds run one after the other. The tasks of a round write to no common node, and
  // each is for one thread.
  std::vector<Index> round_start;  ///< in tasks
  Buffer<Id> task_start;           ///< in elements, at multiples of the block size

  // On a GPU, each node belongs to one tile, which has all the elements at its nodes. So the
  // elements between tiles are computed twice, and nothing is written twice.
  Buffer<Id> slot_start, slots;   ///< each tile's elements, for its threads in turn; may hold no_id
  Buffer<Id> node_start, nodes;   ///< each tile's nodes
  Buffer<Id> corner_start;        ///< for each of `nodes`
  Buffer<std::uint16_t> corners;  ///< corner * tile_elements + thread, in the order of their sum
};

/// Unless empty, a CPU calls these with each task of a schedule, on that task's thread.
struct AroundTasks {
  std::function<void(Index)> before, after;
};

enum class InstructionSet { sse2, avx2, avx512 };

/// Those that both this CPU and this build have, the best last.
std::vector<InstructionSet> instruction_sets();

/// `threads` = 0 takes as many as the process has cores for.
std::unique_ptr<Device> open_cpu(int threads = 0, InstructionSet set = instruction_sets().back());

struct CudaSurvey {
  int count = 0;         ///< zero without a GPU, a driver or CUDA in the build
  std::string why_none;  ///< which of those it is
  /// Whether there is a driver that cannot be used, which a user would want to know.
  bool faulty = false;
};

CudaSurvey survey_cuda();
/// Whether there may be a GPU, without the tenths of a second that CUDA takes to start.
bool may_have_cuda();
std::unique_ptr<Device> open_cuda(int index);

}  // namespace voxfit::kernels
