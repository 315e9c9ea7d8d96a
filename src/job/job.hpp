// The devices, ranks, memory, journal and deadline of a run. Of these, only the deadline can change
// the run's answer.
#pragma once

#include "fem/solvers/iteration/convergence.hpp"
#include "fem/solvers/substructure/resources.hpp"
#include "src/base/progress.hpp"
#include "src/job/journal.hpp"
#include "src/job/search_log.hpp"

namespace voxfit {

namespace kernels {
struct Material;
}
struct Experiment;
struct LoadSolution;

struct Job {
  Progress progress = no_progress;
  fem::Clock::time_point deadline = fem::Clock::time_point::max();
  /// Further GPUs, which batches and loads are dealt to.
  std::vector<kernels::Device*> helpers = {};
  /// What batches may take on a device beyond the least that they need, in bytes.
  std::size_t spare_memory = std::size_t{1} << 60;
  Journal* journal = nullptr;
  /// Is called after each round of full solves, with the log of a fit's search so far.
  std::function<void(const SearchLog&)> checkpoint = [](const SearchLog&) {};
  fem::Resources resources = {};
  /// All ranks that work on the job. They run the same code on the same numbers.
  fem::Communicator comm = {};
  /// Those ranks again, where each holds the whole mesh and they deal out the solves. Where they
  /// split the mesh, this is the one rank alone.
  fem::Communicator spread = {};
  /// The clock for the deadline, and for the speeds by which work is dealt to devices.
  fem::TimeSource now = fem::real_time;
  /// Lets the host stop the run by throwing, as `progress` does, where there is no news.
  std::function<void()> heed = [] {};
  /// Gets each load's final solution as soon as there is one, from any thread.
  std::function<void(const Experiment&, const std::vector<kernels::Material>&, const LoadSolution&)>
      solved = {};

  /// Whether the deadline has passed on any rank, so all ranks must ask together.
  bool out_of_time() const { return fem::Deadline{deadline, comm, now}.passed(); }
  /// The same, for each turn of a long loop that reports no progress.
  bool interrupted() const {
    heed();
    return out_of_time();
  }
  bool out_of_time_here() const { return fem::Deadline{deadline, {}, now}.passed(); }

  std::vector<kernels::Device*> devices_with(kernels::Device& first) const {
    std::vector all{&first};
    all.insert(all.end(), helpers.begin(), helpers.end());
    return all;
  }

  std::string names_with(const kernels::Device& first) const {
    std::string names = first.name();
    for (const kernels::Device* helper : helpers) names.append(",").append(helper->name());
    for (const kernels::Device* helper : resources.helpers)
      names.append(",").append(helper->name());
    return names;
  }

  /// Runs `work`, which fills the outputs, unless an earlier run has done so. Returns whether it
  /// ran. `key` should sum up the work's inputs.
  template <class Work, class... Outputs>
  bool once(Checksum key, const Work& work, Outputs&... outputs) const {
    require_agreement(key);
    if (journal != nullptr && journal->recall(key, outputs...)) return false;
    work();
    // A step that the deadline may have cut short is not stored.
    if (journal != nullptr && !out_of_time()) journal->record(key, outputs...);
    return true;
  }

  /// The same for work that is only worth storing where it is `costly`. Every run of the job must
  /// judge that alike.
  template <class Work, class... Outputs>
  bool once_if(bool costly, Checksum key, const Work& work, Outputs&... outputs) const {
    if (costly) return once(key, work, outputs...);
    require_agreement(key);
    work();
    return true;
  }

  void require_agreement(Checksum key) const {
    if (!comm.agrees_on(key))
      throw std::runtime_error(
          "the ranks have computed different numbers; run them on machines of one kind");
  }
};

}  // namespace voxfit
