// The command that fits a table of specimens.
#include <set>

#include "kernels/runtime/machine.hpp"
#include "src/app/commands.hpp"
#include "src/app/devices.hpp"
#include "src/app/request.hpp"
#include "src/app/study_row.hpp"
#include "src/base/files.hpp"
#include "src/base/names.hpp"
#include "src/base/progress.hpp"
#include "src/read/tables/text_table.hpp"
#include "src/write/report/study_page.hpp"
#include "src/write/stored_result.hpp"
#include "src/write/study_results.hpp"
#include "src/write/study_rows.hpp"

namespace voxfit {
namespace {

constexpr std::size_t most_text_bytes = std::size_t{16} << 20;

/// The further overrides of some rows, by their numbers.
using RowRequests = std::map<Index, std::vector<std::string>>;

void require_valid(const Options& options, const Study& study) {
  require_valid(options);
  if (!options.output) throw InputError("a study needs an output folder for its rows");
  if (study.row && study.gather) throw InputError("--row: excludes --gather");
  if (std::set(study.shared.begin(), study.shared.end()).size() < study.shared.size())
    throw InputError("--shared: names a parameter twice");
  std::error_code absent;
  if (equivalent(study.table, *options.output / study_table_file, absent))
    throw InputError("{}: would be replaced by this study's own; choose another folder",
                     study.table.string());
}

std::string time_left(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", std::ceil(seconds));
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

class StudyRun {
 public:
  /// Keeps references to the first three.
  StudyRun(const Options& options, const Study& study, const Specimens& specimens,
           const fem::Launch& launch, Warnings& warnings)
      : options_(&options),
        study_(&study),
        specimens_(&specimens),
        comm_(launch.comm),
        capacity_{
            static_cast<Index>(options.threads > 0 ? options.threads
                                                   : kernels::usable_threads(launch.places)),
            std::min(options.memory.value_or(SIZE_MAX), kernels::usable_memory(launch.places))} {
    const bool chosen = launch.comm.alone() || options.device.starts_with("cuda:");
    const auto find_gpus = [&] { return chosen ? cuda_gpus() : one_of(cuda_gpus(), launch.place); };
    for (const auto& device : open_devices(options.device, 1, 0, fem::no_id, warnings, find_gpus)) {
      if (!device->is_gpu()) continue;
      gpus_.push_back(device->name());
      capacity_.gpus.push_back(device->memory());
    }
  }

  /// The ranks take the rows in turn, and all get all results.
  std::map<Index, RowResult> run(const RowRequests& requests, Index round) const {
    std::vector<Index> numbers;
    std::vector<StudyRow> rows;
    for (Index turn = 0; const auto& [r, further] : requests) {
      if (turn++ % comm_.size() != comm_.rank()) continue;
      numbers.push_back(r);
      rows.emplace_back(*options_, specimens_->rows[r], further, round);
    }
    std::vector<StudyRow*> waiting = check(rows, numbers, round == 0);
    comm_.meet();
    if (options_->resume || study_->gather)
      std::erase_if(waiting, [](StudyRow* row) { return row->recall() && !row->lacks_report(); });
    if (round > 0 || !study_->gather) fit(waiting, round);

    std::string own;
    for (const StudyRow& row : rows) own += row_json(row.result());
    const std::vector<char> all = comm_.gather(std::vector(own.begin(), own.end()));
    std::istringstream lines({all.begin(), all.end()});
    std::map<Index, RowResult> results;
    for (const Index r : comm_.gather(std::move(numbers))) {
      std::getline(lines, own);
      results.emplace(r, parse_row(own).value());
    }
    return results;
  }

 private:
  /// Returns those that pass.
  std::vector<StudyRow*> check(std::vector<StudyRow>& rows, const std::vector<Index>& numbers,
                               bool tells) const {
    std::vector<StudyRow*> passed(rows.size());
    RowDealer(capacity_).deal(
        std::vector(rows.size(), capacity_.memory / capacity_.cores),
        [&](Index i, RowDealer::Seat& seat) {
          passed[i] = rows[i].check(study_->shared, seat) ? &rows[i] : nullptr;
        },
        [&](Index done) {
          options_->progress(fmt::format("{} of {} rows checked", done, rows.size()));
        });
    for (Index i = 0; i < rows.size() && tells; ++i) {
      if (passed[i] == nullptr)
        study_->on_refusal(describe_failure(*specimens_, numbers[i], rows[i].result()));
    }
    std::erase(passed, nullptr);
    return passed;
  }

  void fit(const std::vector<StudyRow*>& rows, Index round) const {
    std::vector<std::size_t> bounds;
    bounds.reserve(rows.size());
    for (const StudyRow* row : rows) bounds.push_back(row->most_bytes());
    const Stopwatch watch;
    const auto work = [&](Index i, RowDealer::Seat& seat) {
      const std::optional<double>& limit = options_->time_limit;
      rows[i]->fit(gpus_, limit ? std::optional(*limit - since_start_.seconds()) : std::nullopt,
                   seat);
    };
    const auto tell = [&](Index done) {
      std::string line = fmt::format("{} of {} rows fitted", done, rows.size());
      if (round > 0) line += fmt::format(" in round {} of the shared values", round);
      // The rows in hand are half done, on average.
      const double left = static_cast<double>(rows.size() - done) -
                          static_cast<double>(std::min(capacity_.cores, rows.size() - done)) / 2;
      if (done > 0)
        line += fmt::format(
            ", about {} left",
            time_left(watch.seconds() * left / (static_cast<double>(rows.size()) - left)));
      options_->progress(line);
    };
    RowDealer(capacity_).deal(bounds, work, tell);
  }

  Stopwatch since_start_;
  const Options* options_;
  const Study* study_;
  const Specimens* specimens_;
  fem::Communicator comm_;
  Capacity capacity_;
  std::vector<std::string> gpus_;
};

/// As a study of that row alone, with its own warnings, and without the study's files.
StudyOutcome outcome_of_row(Cohort cohort, Index r, const RowResult& row, const Options& options) {
  cohort.warnings = row.warnings;
  if (!row.is_fitted())
    warn(cohort.warnings, code::row_failed, "{}", describe_failure(cohort.specimens, r, row));
  cohort.specimens.rows = {cohort.specimens.rows[r]};
  cohort.rows = cohort.shared.rows = {row};
  cohort.status = row.status;
  Outcome outcome = outcome_of(study_json(cohort));
  for (const RowParameter& own : row.parameters)
    outcome.summary +=
        fmt::format("{} = {:.5g}, total_std {:.2g}\n", own.name, own.value, own.total_std);
  if (row.is_fitted())
    outcome.summary +=
        fmt::format("row {} is in {}; --gather collects all rows\n", r + 1,
                    (options.output.value() / cohort.specimens.rows[0].folder).string());
  return {std::move(outcome), row.status};
}

}  // namespace

Outcome study(const Options& options, const Study& study) {
  return voxfit::study(options, study, {}).outcome;
}

StudyOutcome study(const Options& options, const Study& study, const fem::Launch& launch) {
  require_valid(options, study);
  Cohort cohort{};
  cohort.case_name = options.case_file.empty() ? "case" : options.case_file.string();
  cohort.table_name = study.table.empty() ? "table" : study.table.string();
  cohort.specimens = parse_specimens(
      study.table_text ? *study.table_text : read_table_text(study.table, most_text_bytes),
      cohort.table_name,
      options.case_text ? *options.case_text : read_file(options.case_file, most_text_bytes),
      cohort.case_name);
  const Index count = cohort.specimens.rows.size();
  if (study.row && (*study.row < 1 || *study.row > count))
    throw InputError("--row {}: {} has rows 1 to {}", *study.row, cohort.table_name, count);
  const StudyRun run(options, study, cohort.specimens, launch, cohort.warnings);
  if (study.row)
    return outcome_of_row(cohort, *study.row - 1,
                          run.run({{*study.row - 1, {}}}, 0).begin()->second, options);

  OutputFolder output(*options.output, launch.comm.leads());
  if (exists(output.path_of(result_file)))
    throw InputError(
        "{}: holds the results of a run, whose report would be lost; choose another folder",
        options.output->string());
  RowRequests all;
  for (Index r = 0; r < count; ++r) all[r] = {};
  for (auto& [r, row] : run.run(all, 0)) cohort.rows.push_back(std::move(row));
  cohort.shared = fit_shared(study.shared, cohort.rows, std::bind_front(&StudyRun::run, &run));
  conclude(cohort);
  if (std::ranges::none_of(cohort.rows, &RowResult::is_fitted) &&
      cohort.status != ExitStatus::not_converged && exists(output.path_of(study_table_file))) {
    throw InputError("no row has a result, so the earlier {} is kept. For row 1: {}",
                     output.path_of(study_table_file).string(), cohort.rows[0].reason);
  }

  Outcome outcome = outcome_of(study_json(cohort));
  if (options.report) write_file(output.stage(report_file), study_page(outcome.json));
  write_file(output.stage(study_file), outcome.json);
  write_file(output.stage(study_table_file), study_csv(cohort));
  output.publish();
  outcome.summary = summarise(cohort);
  return {std::move(outcome), cohort.status};
}

}  // namespace voxfit
