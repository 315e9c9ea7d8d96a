#include "tests/support/checking_device.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <climits>
#include <cstring>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <typeinfo>

#include "kernels/launch/grid_device.hpp"
#include "tests/support/fake_clock.hpp"

namespace voxfit::test {
namespace {

using kernels::Index;

/// All bits set: NaN in both precisions, and no_id.
constexpr unsigned char poison = 0xFF;
constexpr unsigned char canary = 0xFE;
constexpr std::size_t alignment = 256;
/// Every launch opens and closes the memory, which takes a time for each of its pages.
constexpr std::size_t huge_page = std::size_t{2} << 20;
/// Only a buffer of the same size reuses a freed one's addresses, but any may use its memory.
constexpr std::size_t address_space = std::size_t{2} << 30;

std::size_t whole_pages(std::size_t bytes) { return (bytes / huge_page + 1) * huge_page; }

class CheckingDevice final : public kernels::GridDevice<CheckingDevice> {
 public:
  explicit CheckingDevice(CheckingOptions options)
      : options_(std::move(options)),
        random_(options_.shuffle_seed),
        mapped_(mmap(nullptr, mapped_bytes(), PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
        arena_(static_cast<unsigned char*>(mapped_) + huge_page -
               reinterpret_cast<std::uintptr_t>(mapped_) % huge_page) {
    madvise(mapped_, mapped_bytes(), MADV_HUGEPAGE);
  }

  ~CheckingDevice() override {
    release_scratch();
    EXPECT_TRUE(live_.empty()) << "a buffer outlives its device";
    munmap(mapped_, mapped_bytes());
  }

  std::string name() const override { return "checking"; }
  std::string description() const override { return "GPU launch shapes on the CPU"; }
  std::string identity() const override { return options_.identity; }
  std::size_t memory() const override { return options_.memory - held_; }

  void* allocate(std::size_t bytes) override {
    if (--options_.failing_allocation == 0) throw kernels::DeviceError("an allocation failed");
    if (footprint(bytes) > memory())
      throw kernels::DeviceError("the checking back end is out of memory");
    unsigned char* data = arena_ + used_;
    if (auto spare = spare_.extract(footprint(bytes))) {
      data = spare.mapped();
    } else if (used_ + footprint(bytes) > address_space) {
      throw kernels::DeviceError("the checking back end is out of addresses");
    } else {
      used_ += footprint(bytes);
    }
    held_ += footprint(bytes);
    const Access access(*this);
    std::memset(data, poison, bytes);
    std::memset(data + bytes, canary, footprint(bytes) - bytes);
    live_[data] = bytes;
    return data;
  }

  void release(void* pointer) noexcept override {
    auto* data = static_cast<unsigned char*>(pointer);
    const std::size_t bytes = live_.extract(data).mapped();
    const Access access(*this);
    EXPECT_TRUE(
        std::all_of(data + bytes, data + footprint(bytes), [](auto c) { return c == canary; }))
        << "a kernel wrote past a buffer of " << bytes << " bytes";
    std::memset(data, poison, bytes);
    spare_.emplace(footprint(bytes), data);
    held_ -= footprint(bytes);
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    const Access access(*this, to, bytes);
    std::memcpy(to, from, bytes);
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    if (options_.downloaded != nullptr) *options_.downloaded += bytes;
    const Access access(*this, from, bytes);
    std::memcpy(to, from, bytes);
  }

  void clear(void* data, std::size_t bytes) override {
    enqueue([this, data, bytes] {
      const Access access(*this, data, bytes);
      std::memset(data, 0, bytes);
    });
  }

  void wait() override { const Access access(*this); }

  /// Like a CUDA graph: nothing runs while it is recorded, and the arguments are frozen.
  std::function<void()> record(std::function<void()> work) override {
    reserve_for_recording();
    recording_.emplace();
    work();
    return [this, steps = *std::exchange(recording_, std::nullopt)] {
      const Access access(*this);
      for (const auto& step : steps) step();
    };
  }

  template <class Body>
  void launch(Index blocks, const Body& body) {
    static_assert(sizeof(typename Body::Shared) <= std::size_t{48} << 10 && Body::threads <= 1024);
    if (blocks == 0 || blocks > INT_MAX) throw kernels::DeviceError("invalid grid size");
    if (!options_.broken_kernel.empty() &&
        std::string_view(typeid(Body).name()).find(options_.broken_kernel) != std::string::npos) {
      return;
    }
    if (options_.launched != nullptr) options_.launched->insert(typeid(Body).name());
    enqueue([this, blocks, body] { run_grid(blocks, body); });
  }

 private:
  void enqueue(const std::function<void()>& step) {
    if (recording_) return recording_->push_back(step);
    step();
  }

  template <class Body>
  void run_grid(Index blocks, const Body& body) {
    if (--options_.failing_launch == 0) throw kernels::DeviceError("a launch failed");
    FakeClock::advance(options_.launch_time);
    if (options_.launches != nullptr) ++*options_.launches;
    const std::vector<Index> threads = shuffled(Body::threads);
    typename Body::Shared shared{};
    const Access access(*this);
    for (const Index block : shuffled(blocks)) {
      std::memset(&shared, poison, sizeof shared);
      for (Index phase = 0; phase < body.phases; ++phase) {
        for (const Index thread : threads) body(phase, block, thread, shared);
      }
    }
  }

  /// Opens the device's memory for as long as it lives.
  class Access {
   public:
    explicit Access(CheckingDevice& device) : device_(&device) {
      EXPECT_FALSE(device.recording_) << "a graph may only launch and clear";
      if (device.accesses_++ == 0) device.protect(PROT_READ | PROT_WRITE);
    }
    Access(CheckingDevice& device, const void* data, std::size_t bytes) : Access(device) {
      const auto* first = static_cast<const unsigned char*>(data);
      auto owner = device.live_.upper_bound(first);
      if (owner == device.live_.begin() ||
          first + bytes > std::prev(owner)->first + std::prev(owner)->second) {
        throw kernels::DeviceError("a copy does not lie within one device buffer");
      }
    }
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access() {
      if (--device_->accesses_ == 0) device_->protect(PROT_NONE);
    }

   private:
    CheckingDevice* device_;
  };

  static std::size_t mapped_bytes() { return whole_pages(address_space) + huge_page; }
  void protect(int rights) { mprotect(arena_, whole_pages(used_), rights); }

  static std::size_t footprint(std::size_t bytes) { return (bytes / alignment + 2) * alignment; }

  std::vector<Index> shuffled(Index count) {
    std::vector<Index> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    return order;
  }

  CheckingOptions options_;
  std::minstd_rand random_;
  void* mapped_;
  unsigned char* arena_;
  int accesses_ = 0;
  std::size_t used_ = 0;  ///< of the address space
  std::size_t held_ = 0;  ///< of the memory
  std::optional<std::vector<std::function<void()>>> recording_;
  std::map<const unsigned char*, std::size_t> live_;
  std::multimap<std::size_t, unsigned char*> spare_;
};

}  // namespace

std::unique_ptr<kernels::Device> open_checking(const CheckingOptions& options) {
  return std::make_unique<CheckingDevice>(options);
}

}  // namespace voxfit::test
