// The data of the page's parts. Each keeps within its `room`, in bytes of the page.
#pragma once

#include <span>

#include "src/base/checksum.hpp"
#include "src/studies/findings.hpp"
#include "src/write/json.hpp"
#include "src/write/report/levels.hpp"
#include "src/write/report/views.hpp"

namespace voxfit::report {

/// How many items of this many bytes fit, as base64.
inline Index fitting(Index room, Index bytes) { return room / 4 * 3 / bytes; }

/// The page has these bytes as base64.
template <class Values>
Json packed(const Values& values) {
  const auto bytes = bytes_of(values);
  const auto* first = reinterpret_cast<const std::uint8_t*>(bytes.data());
  return Json::binary({first, first + bytes.size()});
}

/// Column by column, in single precision.
inline Json floats(const Eigen::MatrixXd& values) {
  return packed(Eigen::MatrixXf(values.cast<float>()));
}

/// The `Levels` of the values of all ranks.
inline Json quantised(std::span<const float> values, double clipped,
                      const fem::Communicator& comm = {}) {
  Levels levels = levels_of(values, clipped, comm);
  return {{"low", levels.low},
          {"high", levels.high},
          {"clipped", clipped > 0},
          {"levels", Json::binary(std::move(levels.bytes))}};
}

/// The views, and what each load does to the specimen.
Json specimen_part(const Problem& problem, const SpecimenViews& views, Index room);
/// The histogram, grey slices with the outline, and the threshold's effect. Null without two
/// phases.
Json surface_part(const Findings& findings);
/// Materials and fields on planes across each axis.
Json slices_part(const Specimen& specimen, const Solution& solution, Index room);
/// The greys, and a sample of the cells. Null without a fitted map.
Json map_part(const Specimen& specimen, Index room);
/// For each load with two scans, planes through its field and its grey residual.
Json correlation_part(const Problem& problem, const Solution& solution, Index room);

/// Measured and modelled displacements.
Json agreement_part(const Problem& problem, const Solution& solution, Index room);
/// The search, the landscape, the posterior, the front, a sweep's rows and time histories.
Json curves_part(const Findings& findings, Index room);

}  // namespace voxfit::report
