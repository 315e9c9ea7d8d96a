#include "src/app/study_row.hpp"

#include "kernels/runtime/threads.hpp"
#include "src/app/commands.hpp"
#include "src/app/memory.hpp"
#include "src/app/request.hpp"
#include "src/app/workload.hpp"
#include "src/base/names.hpp"
#include "src/experiment/placement.hpp"
#include "src/experiment/table_units.hpp"
#include "src/write/study_rows.hpp"

namespace voxfit {
namespace {

/// Points that span less of the scan may be in too small a unit.
constexpr double least_span_share = 0.05;
/// For each voxel of each scan that is open.
constexpr std::size_t read_bytes = 8;

void require_shared(const std::vector<std::string>& shared, const Case& spec) {
  if (shared.empty()) return;
  if (spec.has_map()) throw InputError("--shared: does not go with a map");
  const std::vector<std::string> names = Parameters(spec.materials).names();
  for (const std::string& name : shared) {
    if (std::ranges::count(names, name) == 0)
      throw InputError("--shared {}: is no parameter of the case, which fits {}", name,
                       fmt::join(names, ", "));
  }
}

bool may_miss_specimen(MeasuredSpec measured, const Table& table, const Frame& frame) {
  Warnings told_by_the_fit;
  settle_units(measured, table, frame, told_by_the_fit);
  Cloud cloud = place_points(measured, table, frame);
  if (cloud.surface)
    cloud.positions.row(cloud.surface->axis)
        .setConstant(frame.image_box.center()(cloud.surface->axis));
  Eigen::AlignedBox3d span;
  Index inside = 0;
  for (const auto& point : cloud.positions.colwise()) {
    span.extend(point);
    inside += frame.image_box.contains(point) ? 1 : 0;
  }
  return 2 * inside <= cloud.size() ||
         span.diagonal().norm() < least_span_share * frame.crop_box.diagonal().norm();
}

/// Meshing costs up to a third of a fit, so only a row that looks wrong is meshed to be checked.
bool looks_wrong(const Case& spec, const Inputs& inputs, const Frame& frame) {
  bool measured = false;
  bool has_force = false;
  for (Index l = 0; const LoadSpec& load : spec.loads) {
    const Table& table = inputs.tables[l++];
    if (load.measured && !load.has_scan() && may_miss_specimen(*load.measured, table, frame))
      return true;
    measured |= load.measured.has_value();
    for (const BoundarySpec& boundary : load.boundaries)
      has_force |= boundary.has_reaction() || boundary.force != Point{};
  }
  return !measured || !has_force || std::ranges::none_of(spec.materials, &MaterialSpec::has_ranges);
}

}  // namespace

StudyRow::StudyRow(const Options& study, const SpecimenRow& specimen,
                   std::vector<std::string> further, Index round)
    : study_(&study), specimen_(&specimen), further_(std::move(further)), round_(round) {}

Options StudyRow::options(const RowDealer::Seat& seat) const {
  Options own = *study_;
  for (const auto* more : {&specimen_->overrides, &further_})
    own.overrides.insert(own.overrides.end(), more->begin(), more->end());
  own.output.reset();
  own.resume = own.keep_tables = false;
  own.threads = static_cast<int>(seat.threads());
  own.progress = [&seat](const std::string&) { seat.heed(); };
  return own;
}

void StudyRow::fail(const Failure& failure) {
  result_ = {.inputs = result_.inputs, .status = failure.status, .reason = failure.message};
}

bool StudyRow::check(const std::vector<std::string>& shared, RowDealer::Seat& seat) try {
  if (!specimen_->fault.empty()) throw InputError("{}", specimen_->fault);
  const Options own = options(seat);
  const kernels::HostThreads limit(own.threads);
  const Case spec = fitted_case_of(own);
  require_shared(shared, spec);
  const Inputs inputs = read_inputs(spec, own.arrays);
  const Index voxels =
      VoxelBox{{}, spec.image.crop ? spec.image.crop->size : inputs.scan.header().size}.count();
  const double split =
      static_cast<double>(spec.image.refine) / static_cast<double>(spec.image.coarsen);
  most_bytes_ = static_cast<std::size_t>(
      memory_for(static_cast<double>(voxels) * std::pow(split, 3), Command::fit).high);
  seat.claim(read_bytes * voxels * (2 + inputs.loaded.size()));

  const Scan scan = upright_scan(inputs.scan, inputs.labels, spec.image, inputs.mask);
  result_.inputs =
      provenance_of(spec, inputs, scan, {{{}, own.progress}, scan.greys, spec.image}).checksum;
  if (looks_wrong(spec, inputs, scan.greys.frame()))
    require_fittable(voxfit::check(own).findings->problem());
  return true;
} catch (const std::exception& error) {
  fail(failure_of(error));
  return false;
}

std::string StudyRow::record_name() const {
  return round_ == 0 ? row_file : fmt::format("row.{}.json", round_);
}

bool StudyRow::recall() {
  std::string line;
  std::getline(std::ifstream(folder() / record_name()), line);
  const std::optional<RowResult> stored = parse_row(line);
  if (!stored || stored->inputs != result_.inputs) return false;
  result_ = *stored;
  has_checkpoint_ = round_ == 0;
  return result_.finished;
}

bool StudyRow::lacks_report() const {
  std::error_code absent;
  return round_ == 0 && study_->report &&
         !(result_.has_report && exists(folder() / report_file, absent));
}

void StudyRow::save() const {
  OutputFolder(folder()).replace(record_name(),
                                 [&](const Path& file) { write_file(file, row_json(result_)); });
}

void StudyRow::fit(const std::vector<std::string>& gpus, std::optional<double> seconds,
                   RowDealer::Seat& seat) {
  if (seconds && *seconds <= 0)
    return fail({ExitStatus::not_converged, "the time limit was reached"});
  Options own = options(seat);
  own.time_limit = seconds;
  own.resume = has_checkpoint_;
  if (round_ == 0) own.output = folder();
  const auto place = [&](const Analysis& analysis) {
    const std::size_t bytes = memory_needed(analysis, Command::fit);
    seat.claim(bytes);
    // The device must not depend on the threads that a row happens to get, since its last digits
    // do.
    const kernels::HostThreads alone(1);
    if (gpus.empty() ||
        device_for(study_->device, solving_seconds(analysis, Command::fit)) == "cpu")
      return;
    const std::optional<Index> gpu = seat.take_gpu(gpu_memory_needed(analysis, Command::fit));
    own.device = gpu ? gpus[*gpu] : study_->device == "auto" ? "cpu" : study_->device;
  };
  const auto fit_once = [&] {
    // The cores correlate the next rows' scans while a GPU fits.
    own.device = "cpu";
    return voxfit::fit(own, place);
  };

  try {
    if (round_ == 0 && !has_checkpoint_) {
      // From here on, the record vouches for the folder's checkpoint.
      remove(OutputFolder(folder()).path_of(run_file));
      save();
    }
    Outcome outcome = fit_once();
    // It was stopped between its last file and its record.
    if (!outcome.findings && std::exchange(own.resume, false)) outcome = fit_once();
    const Checksum inputs = result_.inputs;
    result_ = row_result(*outcome.findings);
    result_.inputs = inputs;
    result_.has_report = own.output && own.report;
  } catch (const std::exception& error) {
    fail(failure_of(error));
  }
  try {
    save();
  } catch (const std::exception& error) {
    fail(failure_of(error));
  }
}

}  // namespace voxfit
