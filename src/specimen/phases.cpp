#include "src/specimen/phases.hpp"

#include <algorithm>

#include "fem/mesh/grouping.hpp"
#include "src/base/errors.hpp"
#include "src/specimen/claims.hpp"

namespace voxfit {
namespace {

/// Each phase costs a search two terms in every evaluation, and a solve next to nothing.
constexpr Index bins_to_fit = 256;
constexpr Index bins_to_solve = 16384;
constexpr Index most_bins = 60000;
/// Of a rank's distinct densities, the others get no more than this many.
constexpr Index most_shared_densities = Index{1} << 20;

/// The values of all ranks in rising order, each once.
std::vector<double> distinct(std::vector<double> values, const fem::Communicator& comm) {
  const auto make_set = [&] {
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
  };
  make_set();
  if (comm.alone()) return values;
  std::vector<double> own(std::min(values.size(), most_shared_densities));
  for (Index i = 0; i < own.size(); ++i)
    own[i] = values[i * (values.size() - 1) / std::max<Index>(own.size() - 1, 1)];
  values = comm.gather(std::move(own));
  make_set();
  return values;
}

/// The least density in each bin. Bins are even in the square root of the density, and as narrow as
/// their number allows, so a few very bright voxels do not widen them.
std::vector<double> bin_starts(std::vector<double> densities, Index most) {
  if (densities.size() <= most) return densities;
  const auto starts_for = [&](double width) {
    std::vector<double> starts;
    for (auto first = densities.begin(); first != densities.end() && starts.size() <= most;) {
      starts.push_back(*first);
      // Zero stands alone, since a law's floor may take over there.
      const double end = *first == 0 ? 0 : std::pow(std::sqrt(*first) + width, 2);
      first = std::upper_bound(first + 1, densities.end(), end);
    }
    return starts;
  };
  double narrow = 0;
  double wide = std::sqrt(densities.back());
  for (int step = 0; step < 40; ++step) {
    const double middle = (narrow + wide) / 2;
    (starts_for(middle).size() > most ? narrow : wide) = middle;
  }
  return starts_for(wide);
}

/// The modulus rises or falls with each constant, so it is extreme at the corners of their ranges.
Range modulus_range(const MaterialSpec& material, double density) {
  std::vector<Material> corners(1);
  for (Index c = 0; c < Material::constant_count; ++c) {
    const Range& range = material.constants[c];
    for (Index k = 0, count = corners.size(); k < count; ++k) {
      corners[k].values[c] = range.low;
      if (!range.fitted()) continue;
      corners.push_back(corners[k]);
      corners.back().values[c] = range.high;
    }
  }
  Range moduli{HUGE_VAL, 0};
  for (const Material& corner : corners) {
    const double modulus = corner.modulus_at(density);
    moduli = {std::min(moduli.low, modulus), std::max(moduli.high, modulus)};
  }
  return moduli;
}

void require_positive(const MaterialSpec& material, double density) {
  const auto [least, most] = modulus_range(material, density);
  if (least < kernels::least_modulus) {
    throw InputError("{}: its law gives E = {:g} at a density of {:g}; give it a 'floor' above 0",
                     material.where, least, density);
  }
  if (most > 1e30) {
    throw InputError("{}: its law gives no sensible E at a density of {:g}; check 'density'",
                     material.where, density);
  }
}

}  // namespace

std::vector<double> mean_greys(const Case& spec, const Scan& scan, const fem::Solid& solid) {
  const Index factor = spec.image.coarsen;
  const Triple<Index>& size = scan.greys.size();
  const auto children = [&](Index cell, Index axis) {
    return std::pair(cell * factor, std::min((cell + 1) * factor, size[axis]));
  };
  Claims claims(spec, scan);
  std::vector<double> row(size[0]);
  Eigen::Matrix2Xd sums(2, solid.size[0]);  // of greys, and their number
  const auto add_row = [&](Index y, Index z) {
    scan.greys.read_row(y, z, row);
    const auto* owners = factor > 1 && claims.by_label() ? claims.read_row(y, z).data() : nullptr;
    for (Index x = 0; x < row.size(); ++x) {
      if (owners == nullptr || owners[x] == no_material || spec.materials[owners[x]].law ||
          spec.materials[owners[x]].map)
        sums.col(x / factor) += Eigen::Vector2d(row[x], 1);
    }
  };
  std::vector<double> greys(solid.element_count());
  for (Index e = 0; e < greys.size(); ++e) {
    const fem::Cell& cell = solid.cells[e];
    if (e == 0 || cell[1] != solid.cells[e - 1][1] || cell[2] != solid.cells[e - 1][2]) {
      const auto [y0, y1] = children(cell[1], 1);
      const auto [z0, z1] = children(cell[2], 2);
      sums.setZero();
      for (Index r = 0; r < (y1 - y0) * (z1 - z0); ++r)
        add_row(y0 + r % (y1 - y0), z0 + r / (y1 - y0));
    }
    greys[e] = sums(0, cell[0]) / sums(1, cell[0]);
  }
  return greys;
}

std::vector<Phase> split_into_phases(const Case& spec, const Scan& scan, fem::Solid& solid,
                                     const fem::Communicator& comm) {
  std::vector<Phase> phases;
  const Index laws = std::ranges::count_if(
      spec.materials, [](const auto& material) { return material.law.has_value(); });
  if (laws == 0) {
    for (Index m = 0; m < spec.materials.size(); ++m) phases.push_back({m});
    return phases;
  }
  const bool fitted = std::ranges::any_of(spec.materials, &MaterialSpec::has_ranges);
  const Index bins = std::min(fitted ? bins_to_fit : bins_to_solve, most_bins / laws);
  const std::vector<double> greys = mean_greys(spec, scan, solid);
  const fem::Groups members = fem::group_by(greys.size(), spec.materials.size(),
                                            [&](Index e) { return solid.materials[e]; });

  for (Index m = 0; m < members.size(); ++m) {
    const MaterialSpec& material = spec.materials[m];
    const auto [slope, intercept] = material.law.value_or(Calibration{0, 1});
    if (material.fixture) phases.push_back({m});
    std::vector<double> densities;
    for (const fem::Id e : members[m]) {
      if (material.law && !std::isfinite(greys[e]))
        throw InputError("{}: the scan has NaN or infinity in it", material.where);
      densities.push_back(material.law ? std::max(slope * greys[e] + intercept, 0.0) : 1);
    }
    const std::vector<double> starts = bin_starts(distinct(densities, comm), bins);
    std::vector<double> excess(starts.size());
    std::vector<double> counts(starts.size());
    for (Index i = 0; i < densities.size(); ++i) {
      const Index bin = std::ranges::upper_bound(starts, densities[i]) - starts.begin() - 1;
      solid.materials[members[m][i]] = static_cast<fem::MaterialId>(phases.size() + bin);
      excess[bin] += densities[i] - starts[bin];
      ++counts[bin];
    }
    comm.sum(excess);
    comm.sum(counts);
    for (Index bin = 0; bin < starts.size(); ++bin) {
      phases.push_back({m, starts[bin] + excess[bin] / counts[bin]});
      require_positive(material, phases.back().density);
    }
  }
  solid.material_count = phases.size();
  return phases;
}

}  // namespace voxfit
