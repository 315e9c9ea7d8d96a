// A virtual experiment: what a laboratory would record of a specimen whose solution is known.
#pragma once

#include "src/base/files.hpp"
#include "src/base/progress.hpp"
#include "src/experiment/probes.hpp"
#include "src/problem/solution.hpp"
#include "src/simulation/scanner.hpp"

namespace voxfit {

class Simulation {
 public:
  /// `source` is the case with its ranges. Without `probes`, points are drawn in the solid. Keeps a
  /// reference to the specimen. Throws InputError for a bad setting, and so comes before the solve.
  Simulation(Case source, const Specimen& specimen, const Laboratory& laboratory,
             std::uint64_t seed, Probes probes = {});

  /// Of all that `write` stages.
  std::vector<std::string> file_names() const;
  /// The scans, the tables, truth.json and a case that fits the tables, or else the scans.
  void write(const Solution& solution, OutputFolder& output, const Progress& progress,
             bool from_scans = false) const;
  /// A line about the scans.
  std::string summary() const;

 private:
  struct RigidMotion {
    Point shift;
    Point turn;  ///< a rotation vector in degrees, about `centre_`
  };

  RigidMotion motion_of(const std::string& stem) const;
  /// Writes the scan and the table of this stem.
  void record(const std::string& stem, const fem::Field& displacements, OutputFolder& output) const;
  std::string truth_text(const Solution& solution,
                         const std::map<std::string, double>& parameters) const;

  Case source_;
  const Specimen* specimen_;
  Laboratory laboratory_;
  std::uint64_t seed_;
  Probes probes_;
  Eigen::Vector3d centre_;
  Scanner scanner_;
};

}  // namespace voxfit
