// The data of the page's parts. Each keeps within its `room`, in bytes of the page.
#pragma once

#include <nlohmann/json.hpp>
#include <span>

#include "src/base/checksum.hpp"
#include "src/studies/result.hpp"
#include "src/write/report/views.hpp"

namespace voxfit::report {

using Json = nlohmann::ordered_json;

/// Later loads have their numbers in the page, and no pictures.
inline constexpr Index most_pictured_loads = 12;

inline Index pictured_loads(const Model& model) {
  return std::min(model.loads.size(), most_pictured_loads);
}

/// How many items of this many bytes fit, as base64.
inline Index fitting(Index room, Index bytes) { return room / 4 * 3 / bytes; }

std::string base64(std::span<const std::byte> bytes);

template <class Values>
std::string packed(const Values& values) {
  return base64(bytes_of(values));
}

/// Column by column, in single precision.
inline std::string floats(const Eigen::MatrixXd& values) {
  return packed(Eigen::MatrixXf(values.cast<float>()));
}

/// The views, and what each load does to the specimen.
Json specimen_part(const Model& model, const SpecimenViews& views, Index room);
/// Materials and fields on planes across each axis.
Json slices_part(const Model& model, const Result& result, Index room);
/// Measured and modelled displacements.
Json agreement_part(const Model& model, const Result& result, Index room);
/// The search, the landscape, the posterior, the front, a sweep's rows and time histories.
Json curves_part(const Model& model, const Result& result, Index room);

}  // namespace voxfit::report
