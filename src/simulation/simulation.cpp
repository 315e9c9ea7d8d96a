#include "src/simulation/simulation.hpp"

#include <boost/random/uniform_01.hpp>
#include <boost/random/uniform_int_distribution.hpp>
#include <numbers>

#include "fem/mesh/location.hpp"
#include "src/simulation/file_names.hpp"
#include "src/simulation/ready_case.hpp"
#include "src/simulation/smooth_noise.hpp"
#include "src/write/json.hpp"
#include "src/write/probe_table.hpp"

namespace voxfit {
namespace {

// The standard deviations of a drawn motion's components, as when a stage is loaded between scans.
constexpr double usual_shift_voxels = 1;
constexpr double usual_turn_degrees = 0.3;

/// Spread evenly over the scanned solid.
Probes random_probes(const Specimen& specimen, Index count, std::uint64_t seed) {
  boost::random::mt19937_64 engine(seed);
  const boost::random::uniform_int_distribution<fem::Id> any(0, specimen.elements - 1);
  Probes probes;
  while (probes.size() < count) {
    fem::Location location{any(engine), {}};
    if (specimen.materials[specimen.material_of(location.element)].fixture) continue;
    for (double& part : location.local) part = boost::random::uniform_01()(engine);
    probes.push_back(specimen.frame.to_physical(position(specimen.mesh, location)));
  }
  return probes;
}

Json json_of_settings(const Laboratory& laboratory) {
  const auto& [voxel, offset, margin, blur, void_grey, solid_grey, greys, grey_noise,
               grey_noise_length, mineralisation, mineralisation_length, shift, turn, points,
               point_noise, force_noise] = laboratory;
  return {{"voxel", voxel.value()},
          {"offset", offset.value()},
          {"margin", margin},
          {"blur", blur.value()},
          {"void_grey", void_grey},
          {"solid_grey", solid_grey},
          {"greys", greys},
          {"grey_noise", grey_noise},
          {"grey_noise_length", grey_noise_length},
          {"mineralisation", mineralisation},
          {"mineralisation_length", mineralisation_length.value()},
          {"point_noise", point_noise.value()},
          {"force_noise", force_noise}};
}

}  // namespace

Simulation::Simulation(Case source, const Specimen& specimen, const Laboratory& laboratory,
                       std::uint64_t seed, Probes probes)
    : source_(std::move(source)),
      specimen_(&specimen),
      laboratory_(complete_settings(laboratory, specimen, seed)),
      seed_(seed),
      probes_(probes.empty() ? random_probes(specimen, laboratory.points, seed_for("points", seed))
                             : std::move(probes)),
      centre_(specimen.frame.to_physical(to_point(specimen.box.center()))),
      scanner_(specimen, laboratory_, seed) {}

std::vector<std::string> Simulation::file_names() const {
  std::vector<std::string> names{simulated::case_file, simulated::truth_file,
                                 simulated::unloaded_scan};
  if (needs_labels(*specimen_)) names.emplace_back(simulated::labels_file);
  for (const char* ending : {".mha", ".csv"}) {
    names.push_back(simulated::repeat + std::string(ending));
    for (const LoadSpec& load : source_.loads)
      names.push_back(simulated::loaded(load.name) + ending);
  }
  return names;
}

Simulation::RigidMotion Simulation::motion_of(const std::string& stem) const {
  Noise unit(1, seed_for("motion/" + stem, seed_));
  RigidMotion drawn{};
  for (double& part : drawn.shift) part = usual_shift_voxels * *laboratory_.voxel * unit.draw();
  for (double& part : drawn.turn) part = usual_turn_degrees * unit.draw();
  return {laboratory_.shift.value_or(drawn.shift), laboratory_.turn.value_or(drawn.turn)};
}

void Simulation::record(const std::string& stem, const fem::Field& displacements,
                        OutputFolder& output) const {
  const auto [shift, turn] = motion_of(stem);
  const Eigen::Vector3d radians = to_vector(turn) * std::numbers::pi / 180;
  const Eigen::Isometry3d motion = Eigen::Translation3d(centre_ + to_vector(shift)) *
                                   Eigen::AngleAxisd(radians.norm(), radians.normalized()) *
                                   Eigen::Translation3d(-centre_);
  write_image(output.stage(stem + ".mha"),
              scanner_.scan(displacements, motion, seed_for("greys/" + stem, seed_)));

  Noise none(0, 0);
  Noise noise(laboratory_.point_noise.value(), seed_for("points/" + stem, seed_));
  Table table = probe(*specimen_, displacements, probes_, none);
  auto& columns = table.columns;
  for (Index p = 0; p < probes_.size(); ++p) {
    const Eigen::Vector3d strained(columns[3][p], columns[4][p], columns[5][p]);
    const Eigen::Vector3d moved = motion * Eigen::Vector3d(probes_[p] + strained) - probes_[p];
    for (Index c = 0; c < 3; ++c) columns[3 + c][p] = moved(c) + noise.draw();
  }
  write_probes({output.stage(stem + ".csv"), probe_headings()}, table);
}

std::string Simulation::truth_text(const Solution& solution,
                                   const std::map<std::string, double>& parameters) const {
  Json json{{"format", result_format}, {"seed", seed_}};
  for (const auto& [name, value] : parameters) json["parameters"][name]["value"] = value;
  for (Index m = 0; m < specimen_->materials.size(); ++m) {
    json["volumes"][specimen_->materials[m].name] =
        static_cast<double>(specimen_->element_counts[m]) *
        to_vector(specimen_->mesh.spacing).prod();
  }
  json["laboratory"] = json_of_settings(laboratory_);
  const auto motion_json = [&](const std::string& stem) {
    const auto [shift, turn] = motion_of(stem);
    return Json{{"shift", shift}, {"turn", turn}, {"centre", to_point(centre_)}};
  };
  json["repeat"] = motion_json(simulated::repeat);
  for (Index l = 0; l < source_.loads.size(); ++l) {
    const LoadSpec& load = source_.loads[l];
    Json& own = json["loads"][load.name] = motion_json(simulated::loaded(load.name));
    for (Index b = 0; b < load.boundaries.size(); ++b)
      own["reactions"][load.boundaries[b].name] = solution.loads[l].reactions[b];
  }
  return text_of(json);
}

void Simulation::write(const Solution& solution, OutputFolder& output, const Progress& progress,
                       bool from_scans) const {
  const fem::Field unloaded(specimen_->mesh.node_count());
  progress("scanning without load");
  write_image(output.stage(simulated::unloaded_scan),
              scanner_.scan(unloaded, Eigen::Isometry3d::Identity(), seed_for("greys", seed_)));
  if (needs_labels(*specimen_))
    write_image(output.stage(simulated::labels_file), scanner_.labels());
  progress("scanning again without load");
  record(simulated::repeat, unloaded, output);
  for (Index l = 0; l < source_.loads.size(); ++l) {
    const std::string& name = source_.loads[l].name;
    progress(fmt::format("scanning under the load '{}'", name));
    record(simulated::loaded(name), solution.loads[l].displacements, output);
  }
  const ReadyCase ready = ready_case(source_, *specimen_, solution, laboratory_, seed_, from_scans);
  write_file(output.stage(simulated::truth_file), truth_text(solution, ready.truth));
  write_file(output.stage(simulated::case_file), ready.text);
}

std::string Simulation::summary() const {
  return fmt::format(
      "scanned in voxels of {:.4g} mm, with a blur of {:.4g} mm and {:.3g}% noise; {} points with "
      "{:.3g} mm of noise\n",
      laboratory_.voxel.value(), laboratory_.blur.value(), 100 * laboratory_.grey_noise,
      probes_.size(), laboratory_.point_noise.value());
}

}  // namespace voxfit
