#include "src/write/field_files.hpp"

#include "kernels/runtime/threads.hpp"
#include "src/base/names.hpp"
#include "src/write/vti.hpp"

namespace voxfit {
namespace {

void write_fields(const Path& file, const Experiment& load, const std::vector<Material>& materials,
                  const LoadSolution& solution) {
  Fields fields(*load.specimen, materials, solution.displacements);
  fields.add(strains_at_points(load.as_shown(), solution.shown_misfit()));
  write_vti(file, fields);
}

}  // namespace

void FieldFiles::start(OutputFolder& output, const Experiment& load,
                       const std::vector<Material>& materials, const LoadSolution& solution) {
  const std::scoped_lock lock(mutex_);
  // One at a time, so that the copies do not pile up.
  for (const auto& [name, file] : started_) file.wait();
  const auto write =
      [file = output.stage(fields_file(load.name())), threads = kernels::host_threads()](
          const Experiment& own, const std::vector<Material>& fitted, LoadSolution copy) {
        // One core is left to drive the device.
        const kernels::HostThreads limit(std::max(threads - 1, 1));
        write_fields(file, own, fitted, std::exchange(copy, {}));
      };
  started_[load.name()] = std::async(std::launch::async, write, load, materials, solution);
}

void FieldFiles::finish(OutputFolder& output, const Experiment& load,
                        const std::vector<Material>& materials, const LoadSolution& solution) {
  if (auto file = started_.extract(load.name())) return file.mapped().get();
  write_fields(output.stage(fields_file(load.name())), load, materials, solution);
}

}  // namespace voxfit
