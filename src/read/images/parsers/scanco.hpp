// What Scanco's two formats share: the numbers of VAX computers, and the calibration.
#pragma once

#include <bit>

#include "src/read/images/header.hpp"

namespace voxfit::images {

/// VAX's F and G formats are IEEE's with the 16-bit words in reverse order, and four times as
/// large.
inline double from_vax(std::uint32_t bits) { return std::bit_cast<float>(std::rotl(bits, 16)) / 4; }

inline double from_vax(std::uint64_t bits) {
  const auto half = [&](int shift) {
    return std::uint64_t{std::rotl(static_cast<std::uint32_t>(bits >> shift), 16)};
  };
  return std::bit_cast<double>(half(0) << 32 | half(32)) / 4;
}

/// A stored value is `mu_scaling` times the attenuation in 1/cm. `density` starts from that
/// attenuation. Numbers that the file lacks are 0.
inline void calibrate_scanco(double mu_scaling, const Rescaling& density, double mu_water,
                             ImageHeader& header) {
  if (!(mu_scaling > 1)) return;
  if (density.slope > 0) header.to_density = {density.slope / mu_scaling, density.intercept};
  if (mu_water > 0) header.to_hounsfield = {1000 / (mu_scaling * mu_water), -1000};
}

}  // namespace voxfit::images
