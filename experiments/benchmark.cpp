// Whole processes, so that reading, set-up and peak memory count.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "experiments/experiments.hpp"
#include "experiments/models.hpp"
#include "src/base/progress.hpp"

namespace voxfit::experiments {
namespace {

using Json = nlohmann::json;

struct Run {  // NOLINT(bugprone-exception-escape): the destructor of Json allocates
  double seconds = HUGE_VAL;
  double mebibytes = 0;
  Json result;
};

Path beside_this_program(const char* name) {
  // In a bundle the running file is the loader, so the script that started it names voxfit.
  const char* named = std::getenv("VOXFIT_PROGRAM");
  return (named != nullptr ? Path(named) : std::filesystem::read_symlink("/proc/self/exe"))
             .parent_path() /
         name;
}

pid_t start_child(const std::function<void()>& work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    work();
    _exit(0);
  }
  return child;
}

/// Returns the child's peak memory in MiB.
double wait_for(pid_t child, const std::string& name) {
  int status = 0;
  rusage usage{};
  if (wait4(child, &status, 0, &usage) != child || status != 0)
    throw std::runtime_error(name + " failed");
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

double in_child(const std::function<void()>& work, const std::string& name) {
  return wait_for(start_child(work), name);
}

pid_t start_command(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  std::transform(command.begin(), command.end(), arguments.begin(),
                 [](std::string& word) { return word.data(); });
  return start_child([&] {
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    execvp(arguments[0], arguments.data());
    _exit(127);
  });
}

/// Of the first of the commands, which all run at once, and until the last has ended.
Run run_once(const std::vector<std::vector<std::string>>& commands, const Path& result) {
  const Stopwatch watch;
  std::vector<pid_t> children(commands.size());
  std::ranges::transform(commands, children.begin(), start_command);
  const double mebibytes = wait_for(children[0], commands[0][0]);
  for (Index i = 1; i < children.size(); ++i) wait_for(children[i], commands[i][0]);
  return {watch.seconds(), mebibytes, Json::parse(read_file(result, std::size_t{1} << 26))};
}

void print_row(const std::string& name, const Run& run, double reference_seconds) {
  const Json& work = run.result["work"];
  fmt::print("  {:<26} {:>8.2f} {:>7.2f} {:>7.2f} {:>7.2f} {:>10} {:>7.0f} {:>8.2f}\n", name,
             run.seconds, work["seconds"]["read"].get<double>(),
             work["seconds"]["setup"].get<double>(), work["seconds"]["solve"].get<double>(),
             work["iterations"].get<int>(), run.mebibytes, run.seconds / reference_seconds);
}

void print_bandwidths(int threads) {
  const auto of = [](int count) { return measure_peak(*kernels::open_cpu(count)).bytes / 1e9; };
  fmt::print("  The memory moves {:.0f} GB/s for one thread, and {:.0f} for {}.\n", of(1),
             of(threads), threads);
  std::fflush(stdout);
}

/// Of the first load, relative to its largest reaction.
double force_difference(const Json& ours, const Json& theirs) {
  double largest = 0;
  double difference = 0;
  for (const auto& [boundary, force] : theirs["loads"].front()["reactions"].items()) {
    for (Index c = 0; c < 3; ++c) {
      const double own = ours["loads"].front()["reactions"][boundary][c];
      largest = std::max(largest, std::abs(own));
      difference = std::max(difference, std::abs(own - force[c].get<double>()));
    }
  }
  return difference / largest;
}

class Benchmark {
 public:
  explicit Benchmark(BenchmarkOptions options)
      : options_(std::move(options)),
        folder_(std::filesystem::temp_directory_path() /
                fmt::format("voxfit-benchmark-{}", getpid())) {
    create_directories(folder_);
  }
  Benchmark(const Benchmark&) = delete;
  Benchmark& operator=(const Benchmark&) = delete;
  ~Benchmark() {
    std::error_code ignored;
    remove_all(folder_, ignored);
  }

  bool measure(const std::string& model) {
    const Path case_file = is_generated(model) ? folder_ / "case.toml" : Path(model);
    // In a child, since every later child's peak memory starts from this process's.
    if (is_generated(model)) in_child([&] { write_scenario(model, case_file); }, model);
    const bool fitting = Parameters(read_case(case_file).materials).size() > 0;
    const std::vector<std::string> command{beside_this_program("voxfit"),
                                           fitting ? "fit" : "solve",
                                           case_file,
                                           "-o",
                                           folder_,
                                           "--quiet",
                                           "--no-report",
                                           "--device",
                                           options_.device};
    if (!options_.ranks.empty()) return compare_ranks(command);
    std::vector<Variant> variants{{"voxfit, 1 thread", command, {"--threads", "1", "--no-fields"}}};
    for (unsigned threads = 2; threads <= std::thread::hardware_concurrency(); threads *= 2) {
      // A GPU's host only sets up, so the counts between tell little.
      if (options_.device != "cpu" && 2 * threads <= std::thread::hardware_concurrency()) continue;
      variants.push_back({fmt::format("voxfit, {} threads", threads),
                          command,
                          {"--threads", std::to_string(threads), "--no-fields"}});
    }
    variants.push_back({"voxfit, 1 thread, fields", command, {"--threads", "1"}});
    if (!options_.other.empty()) {
      variants.push_back(variants[0]);
      variants.back().name = "the other voxfit, 1 thread";
      variants.back().command[0] = options_.other;
    }
    const std::vector<Run> runs = fastest_in_turn(variants);
    const Run& alone = runs[0];
    const double elements = alone.result["model"]["elements"];
    fmt::print("{}: {} of {} elements\n  {:<26} {:>8} {:>7} {:>7} {:>7} {:>10} {:>7} {:>8}\n",
               model, command[1], elements, "", "seconds", "read", "set-up", "solve", "iterations",
               "MiB", "ratio");
    for (Index v = 0; v < runs.size(); ++v) print_row(variants[v].name, runs[v], alone.seconds);
    if (!options_.other.empty() && !fitting) {
      const double difference = force_difference(alone.result, runs.back().result);
      fmt::print("  the other's forces differ by {:.0e}\n", difference);
      if (difference > 1e-4) return false;
    }
    growth_ +=
        fmt::format("  {:>10} elements: {:.2f} us and {:.0f} bytes each ({})\n", elements,
                    1e6 * alone.seconds / elements, alone.mebibytes * (1 << 20) / elements, model);
    if (fitting) return compare_with_a_solve(command, alone);
    return elements > static_cast<double>(options_.peer_limit) ||
           compare_with_peer(case_file, alone);
  }

  const std::string& growth() const { return growth_; }

 private:
  struct Variant {
    std::string name;
    std::vector<std::string> command, flags;
    Index copies = 1;  ///< that run at once, each into a folder of its own
  };

  /// The runs take turns, so that a busy spell of the machine slows them alike.
  std::vector<Run> fastest_in_turn(const std::vector<Variant>& variants) const {
    std::vector<Run> best(variants.size());
    for (Index turn = 0; turn < options_.repeats * best.size(); ++turn) {
      const Index i = turn % best.size();
      std::vector<std::string> command = variants[i].command;
      command.insert(command.end(), variants[i].flags.begin(), variants[i].flags.end());
      std::vector commands(variants[i].copies, command);
      for (Index copy = 1; copy < commands.size(); ++copy)
        std::ranges::replace(commands[copy], folder_.string(),
                             (folder_ / std::to_string(copy)).string());
      Run run = run_once(commands, folder_ / "result.json");
      if (run.seconds < best[i].seconds) best[i] = std::move(run);
    }
    return best;
  }

  bool compare_ranks(const std::vector<std::string>& command) const {
    std::vector<Variant> variants;
    for (const Index ranks : options_.ranks) {
      std::vector<std::string> launch{"mpirun", "--allow-run-as-root", "--oversubscribe", "-n",
                                      std::to_string(ranks)};
      launch.insert(launch.end(), command.begin(), command.end());
      variants.push_back({"", launch, {"--threads", "1", "--no-fields"}});
    }
    const Index most_ranks = options_.ranks.back();
    for (const Index threads : {Index{1}, most_ranks})
      variants.push_back({"", command, {"--threads", std::to_string(threads), "--no-fields"}});
    // Separate solves share nothing but the machine, and so show what that allows.
    variants.push_back({"", command, {"--threads", "1", "--no-fields"}, most_ranks});
    std::vector<Run> best = fastest_in_turn(variants);
    const std::span unlaunched = std::span(best).last<3>();
    const double by_threads = unlaunched[0].seconds / unlaunched[1].seconds;
    const double by_copies =
        static_cast<double>(most_ranks) * unlaunched[0].seconds / unlaunched[2].seconds;
    best.resize(options_.ranks.size());
    constexpr const char* row =
        "{:>7}{:>9.2f}{:>10.2f}{:>9.2f}{:>10.2f}{:>12}{:>12}{:>10}{:>10.1f}\n";
    fmt::print(
        "{}\n  ranks  seconds  speed-up  solving  speed-up  iterations  MiB a rank  messages   MB "
        "sent\n",
        command[2]);
    const auto solving = [](const Run& run) {
      const Json& seconds = run.result["work"]["seconds"];
      return seconds["setup"].get<double>() + seconds["solve"].get<double>();
    };
    for (const Run& run : best) {
      const Json& work = run.result["work"];
      const auto most = [&](const char* key) {
        Index largest = 0;
        for (const Json& rank : work["ranks"]) largest = std::max(largest, rank[key].get<Index>());
        return largest;
      };
      fmt::print(row, work["ranks"].size(), run.seconds, best[0].seconds / run.seconds,
                 solving(run), solving(best[0]) / solving(run), work["iterations"].get<int>(),
                 most("peak_memory"), most("messages_sent"),
                 static_cast<double>(most("bytes_sent")) / 1e6);
    }
    fmt::print("  The launch takes {:.2f} s.\n",
               best.back().seconds - best.back().result["work"]["seconds"]["total"].get<double>());
    fmt::print(
        "  {0} threads give a speed-up of {1:.2f}, and {0} separate solves at once {2:.2f}.\n",
        most_ranks, by_threads, by_copies);
    in_child([&] { print_bandwidths(static_cast<int>(most_ranks)); }, "measuring the bandwidth");
    return std::ranges::all_of(
        best, [&](const Run& run) { return force_difference(run.result, best[0].result) < 1e-4; });
  }

  bool compare_with_a_solve(std::vector<std::string> command, const Run& fit) const {
    write_file(folder_ / "fitted.json", fit.result.dump());
    command[1] = "solve";
    const Run cold = fastest_in_turn(
        {{"", command, {"--threads", "1", "--no-fields", "--from", folder_ / "fitted.json"}}})[0];
    print_row("one cold solve, 1 thread", cold, fit.seconds);
    fmt::print("  the fit's {} full solves cost {:.1f} cold ones\n",
               fit.result["work"]["full_solves"].get<int>(), fit.seconds / cold.seconds);
    return true;
  }

  bool compare_with_peer(const Path& case_file, const Run& ours) const {
    const Path peer = beside_this_program("voxfit-petsc");
    if (!exists(peer)) {
      fmt::print("  no peer: voxfit-petsc is not built\n");
      return true;
    }
    // The peer never has to go further than voxfit did.
    const double residual = std::max(1e-6, ours.result["loads"].front()["residual"].get<double>());
    const Run theirs =
        run_once({{peer, case_file, folder_ / "peer.json", fmt::format("{}", residual)}},
                 folder_ / "peer.json");
    print_row("PETSc CG + GAMG, 1 thread", theirs, ours.seconds);
    const double difference = force_difference(ours.result, theirs.result);
    fmt::print("  at a residual of {:.0e}, its forces differ by {:.0e}\n", residual, difference);
    return difference < 1e-4;
  }

  BenchmarkOptions options_;
  Path folder_;
  std::string growth_;
};

}  // namespace

bool benchmark(const BenchmarkOptions& options) {
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
  Benchmark bench(options);
  bool agreed = true;
  for (const std::string& model : options.models) agreed &= bench.measure(model);
  if (options.ranks.empty()) fmt::print("Growth with size, on one thread\n{}", bench.growth());
  return agreed;
}

}  // namespace voxfit::experiments
