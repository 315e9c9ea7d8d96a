#include "src/diagnostics/load_checks.hpp"

namespace voxfit {
namespace {

/// Linear elasticity errs by one to two times the strain, which from here on exceeds the usual
/// total error.
constexpr double most_linear_strain = 0.05;
/// Of the force along the load. Bonded platens give a fifth on a large piece of trabecular bone,
/// and up to this on one of a few struts.
constexpr double most_side_force = 0.4;
/// How often noise alone may set any two loads of a fit apart.
constexpr double chance_of_odd_load = 0.01;
/// Loads share the errors of the surface and the voxel size, but another kind of load feels the
/// mesh otherwise.
constexpr Limits load_limits{.negligible = 0.03, .large = 0.06};

void check_strain(const Experiment& load, double strain, Warnings& warnings) {
  if (!(strain > most_linear_strain)) return;
  warn(warnings, code::large_strain,
       "load '{}' strains the material by about {:.0f}%, which is beyond linear elasticity. The "
       "moduli are secants at this load, and may be off by more than that; fit a smaller step",
       load.name(), 100 * strain);
}

/// Whether the case states or measures anything that acts along this axis.
bool is_intended(const LoadSpec& spec, Index axis) {
  return std::ranges::any_of(spec.boundaries, [&](const BoundarySpec& boundary) {
    return boundary.reaction[axis] || boundary.force[axis] != 0 ||
           boundary.displacement[axis].value_or(0) != 0;
  });
}

/// Between two ends, of which one has a load cell along the axis of the test.
void check_side_force(const Experiment& load, const LoadSolution& solution, Warnings& warnings) {
  const std::vector<BoundarySpec>& ends = load.spec.boundaries;
  const auto gauged = std::ranges::find_if(ends, [](const BoundarySpec& end) {
    return end.reaction[0] || end.reaction[1] || end.reaction[2];
  });
  if (ends.size() != 2 || gauged == ends.end()) return;
  const Point& force = solution.reactions[gauged - ends.begin()];
  Eigen::Vector3d known = Eigen::Vector3d::Zero();
  Eigen::Vector3d side = Eigen::Vector3d::Zero();
  for (Index c = 0; c < 3; ++c) {
    if (gauged->reaction[c]) known(c) = force[c];
    if (!is_intended(load.spec, c)) side(c) = force[c];
  }
  // A test in shear has a normal force as a matter of course.
  if (gauged->face && !gauged->reaction[gauged->face->axis]) return;
  if (!(side.norm() > most_side_force * known.norm())) return;
  warn(warnings, code::side_force,
       "load '{}' has a side force of {:.2f} times the measured force: {} takes [{:.4g}] N. Few "
       "rigs "
       "hold that, so the ends or the measured shear are likely wrong, and the moduli with them. "
       "Give the side forces in 'reaction', as 0 where a platen slides",
       load.name(), side.norm() / known.norm(), gauged->name, fmt::join(force, ", "));
}

/// Compares the loads' own fits, two at a time.
class LoadComparison {
 public:
  LoadComparison(const Parameters& parameters, const Yardstick& yardstick, Index loads)
      : parameters_(&parameters), yardstick_(&yardstick) {
    const Index pairs = std::max<Index>(parameters.size() * loads * (loads - 1) / 2, 1);
    // A normal number exceeds z less often than exp(-z^2 / 2).
    most_errors_ = std::sqrt(2 * std::log(static_cast<double>(pairs) / chance_of_odd_load));
  }

  bool differ_in(Index j, const LoadFit& a, const LoadFit& b) const {
    if (!a.parameters[j].identifiable || !b.parameters[j].identifiable) return false;
    const auto [size, error] = difference_of((*parameters_)[j], a.parameters[j], b.parameters[j]);
    return size > most_errors_ * error && yardstick_->matters(j, size, load_limits);
  }

  Index count_conflicts(const LoadFit& own, const std::vector<LoadFit>& others) const {
    return std::ranges::count_if(others, [&](const LoadFit& other) {
      for (Index j = 0; j < parameters_->size(); ++j) {
        if (differ_in(j, own, other)) return true;
      }
      return false;
    });
  }

 private:
  const Parameters* parameters_;
  const Yardstick* yardstick_;
  double most_errors_;
};

/// Names only the odd load, so that a script can tell which it is.
void warn_of_odd_load(const Problem& problem, const LoadComparison& comparison, const LoadFit& odd,
                      const std::vector<LoadFit>& rest, Warnings& warnings) {
  std::vector<std::string> differences;
  bool softer = false;
  for (Index j = 0; j < problem.parameters.size(); ++j) {
    const Estimate& own = odd.parameters[j];
    std::vector<double> values;
    for (const LoadFit& other : rest) {
      if (comparison.differ_in(j, odd, other)) values.push_back(other.parameters[j].value);
    }
    if (values.empty()) continue;
    softer |= problem.parameters[j].is_modulus() && own.value < values[0];
    differences.push_back(
        fmt::format("{} = {:.5g} against {:.5g}", own.name, own.value, fmt::join(values, " and ")));
  }
  const bool outvoted = comparison.count_conflicts(odd, rest) > 1;
  warn(warnings, code::loads_disagree,
       "load '{}' disagrees with {}: alone it gives {}. {}, or a force or a displacement is wrong. "
       "{}The joint fit mixes them, so leave out the load at fault",
       problem.experiments[odd.load].name(), outvoted ? "the others" : "another",
       fmt::join(differences, "; "),
       softer ? "The specimen may have yielded" : "The ends may have been bedding in",
       outvoted ? "" : "It strains the specimen more, but either may be at fault. ");
}

/// Sets aside the load that conflicts with most others, until the rest agree. Weights play no part,
/// since an odd load may well outweigh all others. Of equals it takes the most strained, which is
/// the first to yield, and then the last.
std::vector<Index> check_agreement(const Problem& problem, std::vector<LoadFit> rest,
                                   const std::vector<double>& strains, const Yardstick& yardstick,
                                   Warnings& warnings) {
  const LoadComparison comparison(problem.parameters, yardstick, rest.size());
  bool outvoted = false;
  while (rest.size() > 1) {
    const auto worst = std::ranges::max_element(rest, {}, [&](const LoadFit& fit) {
      // Strains within a percent are equal, so that noise does not choose.
      const double level = std::round(100 * std::log(strains[fit.load] / strains[rest[0].load]));
      return std::tuple(comparison.count_conflicts(fit, rest), level, fit.load);
    });
    const Index conflicts = comparison.count_conflicts(*worst, rest);
    if (conflicts == 0) break;
    outvoted = conflicts > 1;
    const LoadFit odd = std::move(*worst);
    rest.erase(worst);
    warn_of_odd_load(problem, comparison, odd, rest, warnings);
  }
  std::vector<Index> blameless;
  for (const LoadFit& fit : rest) {
    if (outvoted) blameless.push_back(fit.load);
  }
  return blameless;
}

}  // namespace

std::vector<Index> check_loads(const Problem& problem, const Solution& solution,
                               const std::vector<LoadFit>& fits, const Yardstick& yardstick,
                               Warnings& warnings) {
  std::vector<double> strains(problem.experiments.size());
  for (const Index l : problem.measured()) {
    strains[l] = solution.loads[l].working_strain;
    check_strain(problem.experiments[l], strains[l], warnings);
    check_side_force(problem.experiments[l], solution.loads[l], warnings);
  }
  return check_agreement(problem, fits, strains, yardstick, warnings);
}

}  // namespace voxfit
