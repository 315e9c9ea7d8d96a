#include "src/specimen/outline.hpp"

#include <boost/geometry/algorithms/convex_hull.hpp>
#include <boost/geometry/geometries/adapted/std_array.hpp>
#include <boost/geometry/geometries/multi_point.hpp>
#include <boost/geometry/geometries/ring.hpp>
#include <boost/geometry/strategies/strategies.hpp>
#include <numeric>

#include "fem/mesh/location.hpp"
#include "fem/mesh/pieces.hpp"

BOOST_GEOMETRY_REGISTER_STD_ARRAY_CS(cs::cartesian)

namespace voxfit {

double outline_area(const Specimen& specimen, std::size_t axis) {
  const fem::Mesh& mesh = specimen.mesh;
  using Pixel = std::array<long, 2>;
  const Index u = fem::Side{axis, false}.other_axes()[0];
  const Index v = fem::Side{axis, false}.other_axes()[1];
  // The first and the last voxel of each row.
  const auto row_ends = [&](Index begin, Index end) {
    std::vector<Pixel> ends(2 * mesh.size[v], {-1, -1});
    for (Index e = begin; e < end; ++e) {
      const Pixel own{mesh.cells[e][u], mesh.cells[e][v]};
      Pixel* row = &ends[2 * own[1]];
      if ((own[0] >= row[0][0] && own[0] <= row[1][0]) || !specimen.is_tissue(e)) continue;
      if (row[0][0] < 0 || own[0] < row[0][0]) row[0] = own;
      if (own[0] > row[1][0]) row[1] = own;
    }
    std::erase(ends, Pixel{-1, -1});
    ends.shrink_to_fit();
    return ends;
  };
  const std::vector<Pixel> ends =
      mesh.comm().gather(fem::concatenated(fem::in_pieces(mesh.element_count(), row_ends)));

  namespace geometry = boost::geometry;
  geometry::model::ring<Pixel> hull;
  geometry::convex_hull(geometry::model::multi_point<Pixel>(ends.begin(), ends.end()), hull);
  // Pick's theorem counts the voxels' centres: the area, half of those on the edge, and one.
  long twice = 2;
  for (std::size_t i = 1; i < hull.size(); ++i) {
    const auto [a, b] = std::pair(hull[i - 1], hull[i]);
    twice += a[1] * b[0] - a[0] * b[1] + std::gcd(b[0] - a[0], b[1] - a[1]);
  }
  return static_cast<double>(twice) / 2 * mesh.spacing[u] * mesh.spacing[v];
}

}  // namespace voxfit
