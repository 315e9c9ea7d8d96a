// Signs that a model is not the specimen that was tested. A fit would hide each in the moduli.
#pragma once

#include "fem/parts.hpp"
#include "src/model/model.hpp"
#include "src/model/upright_image.hpp"

namespace voxfit {

/// The sides of the crop beyond which the solid goes on.
std::vector<fem::Side> find_cuts(const Case& spec, const Scan& scan, const fem::Solid& solid);

/// Warns where parts that are not `kept` are large, or reach from end to end.
void doubt_removal(const Case& spec, const fem::Solid& solid, const fem::Parts& parts,
                   const std::vector<bool>& kept, std::vector<std::string>& warnings);

/// Warns of rough ends, shared reactions, loose cuts and stray points.
void doubt_loads(Model& model);

}  // namespace voxfit
