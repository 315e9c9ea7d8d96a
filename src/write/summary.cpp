#include "src/write/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "src/app/memory.hpp"

namespace voxfit {
namespace {

std::string describe(const Range& range) {
  return range.fitted() ? fmt::format("fitted from {:g} to {:g}", range.low, range.high)
                        : fmt::format("= {:g}", range.low);
}

std::string describe_law(const Model& model, Index material) {
  const MaterialSpec& spec = model.spec.materials[material];
  if (!spec.law) return fmt::format("E {} MPa", describe(spec[Constant::modulus]));
  std::vector<double> densities;
  for (const Phase& phase : model.phases) {
    if (phase.material == material) densities.push_back(phase.density);
  }
  return fmt::format(
      "{} densities from {:.4g} to {:.4g}, E = max(c + a rho^b, floor) with a {}, b {}, c {}, "
      "floor {}",
      densities.size(), densities.front(), densities.back(), describe(spec[Constant::modulus]),
      describe(spec[Constant::exponent]), describe(spec[Constant::offset]),
      describe(spec[Constant::floor]));
}

std::string describe(const MeasuredSpec& spec, const Measurement& measurement,
                     const fem::Mesh& mesh) {
  std::vector<std::string> components;
  components.reserve(measurement.used.components.size());
  for (const Index c : measurement.used.components) components.emplace_back(column_keys[3 + c]);
  const auto [failed, zero, outside] = measurement.dropped;
  const Eigen::AlignedBox3d specimen = box_of(mesh);
  const Eigen::Vector3d covered = 100 * box_of(measurement.used.positions)
                                            .intersection(specimen)
                                            .sizes()
                                            .cwiseMax(0)
                                            .cwiseQuotient(specimen.sizes());
  return fmt::format(
      "  measured: {} at {} points, up to {:.3g} mm; sigma {}{}\n"
      "  dropped: {} points, of which {} failed in the correlation and {} lie outside the solid\n"
      "  the points span {}\n"
      "  overlap: those used cover {:.0f}% of the specimen along x, y and z\n",
      fmt::join(components, ", "), measurement.size(),
      measurement.used.values.lpNorm<Eigen::Infinity>(),
      spec.sigma ? fmt::format("{:g} mm", fmt::join(*spec.sigma, ", ")) : "is estimated",
      spec.window > 0 ? fmt::format("; windows of {:g} mm", spec.window) : "",
      measurement.dropped.total(), failed + zero, outside, measurement.extent,
      fmt::join(covered, "%, "));
}

std::string describe(const LoadSpec& spec, const Load& load, const fem::Mesh& mesh) {
  std::string text = fmt::format("load {}\n", load.name);
  for (Index b = 0; b < load.boundaries.size(); ++b)
    text += fmt::format("  boundary {}: {} nodes, {}\n", load.boundaries[b].name,
                        load.boundaries[b].region.nodes.size(),
                        conditions_of(spec.boundaries[b], load.boundaries[b]));
  if (const auto& time = spec.time) {
    text += fmt::format("  time history: {} steps to {:g} s, with amplitudes from {:g} to {:g}\n",
                        time->steps, time->time_of(time->steps), time->amplitude_at(0),
                        time->amplitude_at(time->time_of(time->steps)));
  }
  if (const Index count = load.loading.free_motions().count(); count > 0) {
    text += fmt::format("  rigid motions left free: {}\n", count);
  }
  return spec.measured ? text + describe(*spec.measured, load.comparison.measurement(), mesh)
                       : text;
}

std::string summarise(const Estimate& estimate, Index width,
                      const std::map<std::string, double>& known) {
  // Two digits of the error, and the value to match.
  const bool finite = std::isfinite(estimate.std) && estimate.std > 0;
  const int decimals =
      finite ? std::clamp(1 - static_cast<int>(std::floor(std::log10(estimate.std))), 0, 12) : 3;
  std::string line = fmt::format("{:<{}} {:>12.{}f} {:>10.{}f}", estimate.name, width,
                                 estimate.value, decimals, estimate.std, decimals);
  line += estimate.spread ? fmt::format(" {:>10.{}f}", *estimate.spread, decimals)
                          : std::string(11, ' ');
  if (const auto value = known.find(estimate.name); value != known.end()) {
    line += fmt::format(" {:>10g} {:>+11.1f}", value->second,
                        (estimate.value - value->second) / estimate.std);
  }
  return line + (estimate.identifiable ? "" : "  not fixed by the data") +
         (estimate.at_bound ? "  at a bound" : "") + "\n";
}

std::string strong_correlations(const Result& result) {
  std::string text;
  for (Index a = 0; a < result.parameters.size(); ++a) {
    for (Index b = a + 1; b < result.parameters.size(); ++b) {
      const double correlation = result.correlations(a, b);
      if (std::abs(correlation) < 0.9) continue;
      text += fmt::format("if {} is too high, {} is too {} (correlation {:.2f})\n",
                          result.parameters[a].name, result.parameters[b].name,
                          correlation > 0 ? "high" : "low", correlation);
    }
  }
  return text;
}

std::string summarise(const Model& model, const std::string& load,
                      const SpecimenMeasures& measures) {
  std::vector<std::string> parts;
  if (measures.stiffness)
    parts.push_back(fmt::format("stiffness {:.5g} N/mm", *measures.stiffness));
  if (measures.apparent_modulus)
    parts.push_back(fmt::format("apparent modulus {:.5g} MPa", *measures.apparent_modulus));
  if (measures.failure_load)
    parts.push_back(fmt::format("Pistoia failure load {:.4g} N", *measures.failure_load));
  parts.push_back(fmt::format("BV/TV {:.3g}", volume_fraction(model, model.elements)));
  std::string text = fmt::format("{}: {}\n", load, fmt::join(parts, ", "));
  if (const auto& outline = measures.outline) {
    text += fmt::format(
        "{}: those are of the bounding box. The specimen's outline fills {:.0f}% of it, and has "
        "an apparent modulus of {:.5g} MPa and BV/TV {:.3g}\n",
        load, 100 * outline->share, outline->apparent_modulus, outline->volume_fraction);
  }
  if (measures.shares.size() < 2 || measures.shares.size() > 10) return text;
  parts.clear();
  for (Index m = 0; m < measures.shares.size(); ++m) {
    parts.push_back(
        fmt::format("{} {:.1f}%", model.spec.materials[m].name, 100 * measures.shares[m].mean));
  }
  return text + fmt::format("{}: the load is carried by {}\n", load, fmt::join(parts, ", "));
}

std::string summarise(const Parameters& parameters, const Posterior& posterior, Index width) {
  std::string text = fmt::format("{:<{}} {:>12} {:>10} {:>10} {:>7} {:>10}\n", "posterior", width,
                                 "median", "2.5%", "97.5%", "R-hat", "effective");
  for (Index j = 0; j < parameters.size(); ++j) {
    const Marginal& own = posterior.marginals[j];
    text +=
        fmt::format("{:<{}} {:>12.6g} {:>10.6g} {:>10.6g} {:>7.3f} {:>10.0f}\n", parameters[j].name,
                    width, own.median, own.low, own.high, own.r_hat, own.effective_draws);
  }
  return text;
}

std::string summarise(const Model& model, const Sweep& sweep) {
  std::string text = fmt::format("{} rows", sweep.rows);
  if (sweep.gap.checks > 0) {
    text += fmt::format(
        " from {} basis vectors; full solves of {} of them differ by at most {:.1e} in force",
        sweep.basis, sweep.gap.checks, sweep.gap.force);
    if (model.has_measurements())
      text += fmt::format(" and {:.1e} in chi2", sweep.gap.relative_misfit);
  }
  text += "\n";
  Index width = 18;
  for (const Parameter& parameter : model.parameters)
    width = std::max(width, parameter.name.size());
  for (const auto& [output, first, total, error] : sweep.influences) {
    text += fmt::format("Sobol indices of {}, +- {:.3f}\n{:<{}} {:>8} {:>8}\n", output,
                        std::max(error, 1e-3), "", width + 2, "first", "total");
    for (Index j = 0; j < model.parameters.size(); ++j)
      text += fmt::format("  {:<{}} {:>8.3f} {:>8.3f}\n", model.parameters[j].name, width, first(j),
                          total(j));
  }
  return text;
}

std::string summarise(const Model& model, Index l, const LoadSolution& solution) {
  std::string text;
  const Load& load = model.loads[l];
  if (const auto& time = model.spec.loads[l].time) {
    text += fmt::format("{}: after {} steps, at {:g} s\n", load.name, solution.steps,
                        time->time_of(solution.steps));
  }
  for (Index b = 0; b < load.boundaries.size(); ++b) {
    const auto& held = load.boundaries[b].displacement;
    if (!held[0] && !held[1] && !held[2]) continue;
    text += fmt::format("{}: reaction of {} = [{:.7g}] N\n", load.name, load.boundaries[b].name,
                        fmt::join(solution.reactions[b], ", "));
  }
  if (const auto& measures = solution.measures) text += summarise(model, load.name, *measures);
  return text;
}

}  // namespace

std::string conditions_of(const BoundarySpec& spec, const fem::Boundary& boundary) {
  std::vector<std::string> parts;
  for (Index c = 0; c < 3; ++c) {
    const char* axis = column_keys[c];
    if (spec.measured[c] && boundary.displacement[c]) {
      parts.push_back(fmt::format("u{} as measured", axis));
    } else if (boundary.displacement[c]) {
      parts.push_back(fmt::format("u{} = {:g} mm", axis, *boundary.displacement[c]));
    }
    if (spec.force[c] != 0)
      parts.push_back(fmt::format("force in {} = {:g} N", axis, spec.force[c]));
    if (spec.reaction[c])
      parts.push_back(fmt::format("reaction in {} = {:g} +- {:g} N", axis, *spec.reaction[c],
                                  spec.reaction_sigma));
  }
  return parts.empty() ? "no force" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string describe(const Model& model, std::size_t factor_bytes) {
  const fem::Mesh& mesh = model.mesh;
  std::string text = fmt::format(
      "image: {} voxels of {:g} mm\nspecimen: {} elements, {} nodes, {} loose voxels removed; {}\n",
      fmt::join(mesh.size, " x "), fmt::join(mesh.spacing, " x "), mesh.element_count(),
      mesh.node_count(), model.removed_voxels, describe_extent(mesh, model.frame));
  const std::vector<Index>& counts = model.element_counts;
  for (Index m = 0; m < counts.size(); ++m) {
    const MaterialSpec& material = model.spec.materials[m];
    text += fmt::format("material {}: {} elements, {}, nu {}\n", material.name, counts[m],
                        describe_law(model, m), describe(material[Constant::poisson]));
  }
  for (Index l = 0; l < model.loads.size(); ++l)
    text += describe(model.spec.loads[l], model.loads[l], mesh);
  const auto mib = [&](Work work) { return mebibytes(memory_needed(model, work) + factor_bytes); };
  const Work usual = usual_work(model);
  text += fmt::format("memory: a minimum of {} MiB to {}", mib(usual), name_of(usual));
  if (usual == Work::fit) text += fmt::format("; {} to sweep", mib(Work::sweep));
  if (usual != Work::solve) text += fmt::format("; {} to solve", mib(Work::solve));
  if (factor_bytes > 0)
    text += fmt::format("; of that, {} for the factors", mebibytes(factor_bytes));
  return text + "\n";
}

std::string summarise(const Model& model, const Result& result,
                      const std::map<std::string, double>& known) {
  std::string text;
  std::vector<Estimate> estimates = result.parameters;
  estimates.insert(estimates.end(), result.combinations.begin(), result.combinations.end());
  if (!estimates.empty()) {
    Index width = 18;
    for (const Estimate& estimate : estimates) width = std::max(width, estimate.name.size());
    text = fmt::format("{:<{}} {:>12} {:>10} {:>10}{}\n", "parameter (E: MPa)", width, "value",
                       "std", "spread", known.empty() ? "" : "      truth  off in std");
    for (const Estimate& estimate : estimates) text += summarise(estimate, width, known);
    text += strong_correlations(result);
    if (result.posterior) text += summarise(model.parameters, *result.posterior, width);
  }
  if (result.sweep) text += summarise(model, *result.sweep);
  if (result.front.size() > 1)
    text += fmt::format("the Pareto front has {} points\n", result.front.size());
  for (Index l = 0; l < result.loads.size(); ++l) text += summarise(model, l, result.loads[l]);
  if (const MisfitTotals misfit = total_misfit(model, result); misfit.values > 0) {
    text += fmt::format("chi2 {:.1f} for {} values; rms {:.3g} mm; {} points used, {} dropped\n",
                        misfit.chi2, misfit.values, misfit.rms, misfit.points_used,
                        misfit.points_dropped);
    if (model.spec.estimates_sigma())
      text += "sigma is estimated from the residuals, so chi2 does not test the model\n";
  }
  return text + fmt::format(
                    "{} elements, {} full solve{}, {} iterations, {:.2f} s on {}{}{}\n",
                    model.elements, result.full_solves, result.full_solves == 1 ? "" : "s",
                    result.iterations, result.seconds.total, result.device,
                    result.shares.size() > 1 ? fmt::format(", {} ranks", result.shares.size()) : "",
                    result.converged ? "" : "; NOT CONVERGED");
}

}  // namespace voxfit
