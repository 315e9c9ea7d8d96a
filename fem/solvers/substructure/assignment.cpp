#include "fem/solvers/substructure/assignment.hpp"

#include <algorithm>
#include <future>

#include "fem/solvers/substructure/subdomain.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {
namespace {

constexpr Index trial_edge = 12;
constexpr int trial_iterations = 15;

/// A CPU's threads take an item each. With too few items to go round, they share each item's work.
void work_off(const kernels::Device& device, std::span<const Id> items,
              const DeviceAssignment::Work& work) {
  if (device.threads() == 1 || std::ssize(items) < device.threads()) {
    for (const Id item : items) work(item);
    return;
  }
  kernels::in_parallel(
      items.size(), [&](Index i) { work(items[i]); }, device.threads());
}

/// The first device gets the calling thread, and each other one a thread of its own.
void side_by_side(Index devices, const DeviceAssignment::Work& work) {
  std::vector<std::future<void>> others;
  for (Index d = 1; d < devices; ++d) others.push_back(std::async(std::launch::async, work, d));
  work(0);
  for (std::future<void>& other : others) other.get();
}

/// A cube whose whole surface is its border.
void run_trial(kernels::Device& device) {
  Solid cube{{trial_edge, trial_edge, trial_edge}, {1, 1, 1}, 1, {}, {}};
  for (Index i = 0; i < trial_edge * trial_edge * trial_edge; ++i)
    cube.cells.push_back(
        cell_at(i % trial_edge, i / trial_edge % trial_edge, i / trial_edge / trial_edge));
  cube.materials.resize(cube.cells.size());
  const Mesh mesh(std::move(cube));
  std::vector<Id> place_of;
  place_of.reserve(mesh.nodes.size());
  for (const auto& [x, y, z] : mesh.nodes)
    place_of.push_back(x % trial_edge * (y % trial_edge) * (z % trial_edge) == 0 ? 0 : no_id);

  Subdomain subdomain(device, Submesh(mesh, bisect(mesh, 1)[0]), place_of);
  subdomain.condense({{{1, 1}}}, std::vector<bool>(4 * mesh.node_count()));
  for (int i = 0; i < trial_iterations; ++i)
    subdomain.displacements_of(subdomain.forces_of(subdomain.diagonal()));
}

}  // namespace

DeviceAssignment::DeviceAssignment(std::vector<kernels::Device*> devices,
                                   const std::vector<double>& speeds,
                                   const std::vector<Index>& sizes)
    : devices_(std::move(devices)) {
  Eigen::ArrayXd loads = Eigen::ArrayXd::Zero(std::ssize(speeds));
  for (const Index size : sizes) {
    Id soonest = 0;
    ((loads + size) / Eigen::ArrayXd::Map(speeds.data(), loads.size())).minCoeff(&soonest);
    loads(soonest) += static_cast<double>(size);
    device_of_.push_back(soonest);
  }
  items_ = group_by(sizes.size(), devices_.size(), [&](Index item) { return device_of_[item]; });
}

void DeviceAssignment::run(const Work& work) const {
  side_by_side(devices_.size(), [&](Index d) { work_off(*devices_[d], items_[d], work); });
}

std::vector<double> measure_speeds(const std::vector<kernels::Device*>& devices, TimeSource now) {
  std::vector<double> speeds(devices.size(), 1);
  if (devices.size() == 1) return speeds;
  side_by_side(devices.size(), [&](Index d) {
    kernels::Device& device = *devices[d];
    const auto start = now();
    work_off(device, std::vector<Id>(device.threads()), [&](Index) { run_trial(device); });
    const std::chrono::duration<double> taken = now() - start;
    speeds[d] = device.threads() / taken.count();
  });
  return speeds;
}

}  // namespace voxfit::fem
