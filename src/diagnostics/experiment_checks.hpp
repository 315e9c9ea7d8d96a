// Signs that a model is not the specimen that was tested. A fit would hide each in the moduli.
#pragma once

#include "fem/mesh/components.hpp"
#include "src/problem/problem.hpp"
#include "src/specimen/upright_image.hpp"

namespace voxfit {

/// The sides of the crop beyond which the solid goes on.
std::vector<fem::Side> find_cuts(const Case& spec, const Scan& scan, const fem::Solid& solid);

/// Warns where parts that are not `kept` are large, or reach from end to end.
void doubt_removal(const Case& spec, const fem::Solid& solid, const fem::Components& parts,
                   const std::vector<bool>& kept, std::vector<std::string>& warnings);

/// Warns of rough ends, shared reactions, loose cuts, stray points and pulses between time steps.
void doubt_loads(Model& model);

/// Warns of each of a solve's `values` that the case has no range for.
void doubt_values(const Case& spec, std::map<std::string, double> values,
                  std::vector<std::string>& warnings);

/// For numbers that a reader will compare with a fit's.
void doubt_smoothed_ends(const Model& model, std::vector<std::string>& warnings);

/// For a chi2 from a surrogate, which holds a robust loss's weights fixed.
void doubt_weighted_chi2(const Model& model, std::string_view where,
                         std::vector<std::string>& warnings);

}  // namespace voxfit
