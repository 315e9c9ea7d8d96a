// The rays, the colours and the text of the report. tests/python/test_report.py opens the page.
#include <gmock/gmock.h>

#include <Eigen/Geometry>

#include "src/write/report/blocks.hpp"
#include "src/write/report/levels.hpp"
#include "src/write/report/page.hpp"
#include "tests/support/blocks.hpp"

namespace voxfit::test {
namespace {

/// The distance and the material of the first voxel on a line, from a test of every voxel.
std::pair<double, int> first_voxel(const fem::Mesh& mesh, const Eigen::Array3d& from,
                                   const Eigen::Array3d& direction) {
  std::pair first{HUGE_VAL, -1};
  for (Index e = 0; e < mesh.element_count(); ++e) {
    const auto reach = [&](Index corner) -> Eigen::Array3d {
      return (to_vector(mesh.position(mesh.corner(e, corner))).array() - from) / direction;
    };
    const double entry = reach(0).min(reach(7)).maxCoeff();
    if (entry < reach(0).max(reach(7)).minCoeff())
      first = std::min(first, {entry, mesh.materials[e]});
  }
  return first;
}

TEST(Report, ARayStopsAtTheFirstVoxelOnItsLine) {
  const fem::Mesh mesh(make_solid({9, 7, 8}, {0.5, 0.7, 1.1}, [](Index x, Index y, Index z) {
    return x > 1 && z > 0 && (3 * x + 5 * y + 7 * z * z) % 11 < 2 ? 1 + static_cast<int>(y % 3) : 0;
  }));
  const report::Blocks blocks(mesh, std::array<std::uint8_t, 3>{0, 1, 2});
  Index hits = 0;
  for (const fem::Field rays = random_field(600, 1); const auto& ray : rays) {
    const Eigen::Vector3d direction = Eigen::Vector3d(ray[0], ray[1], ray[2]).normalized();
    const Eigen::Vector3d from(2 + 3 * ray[1], 2 + 3 * ray[2], 4 + 3 * ray[0]);
    if (!direction.allFinite() || direction.isZero()) continue;
    const auto [distance, material] = first_voxel(mesh, from, direction);
    const auto hit = blocks.cast(to_point(from), to_point(direction));
    ASSERT_EQ(hit.has_value(), material >= 0);
    if (!hit) continue;
    ++hits;
    EXPECT_NEAR(hit->distance, distance, 1e-9);
    EXPECT_EQ(blocks.colour(*hit), material);
  }
  EXPECT_THAT(hits, testing::AllOf(testing::Gt(50), testing::Lt(550)));
}

TEST(Report, AFlatFaceHasItsOwnNormal) {
  const report::Blocks blocks(fem::Mesh(make_solid({5, 5, 5}, {1, 1, 1})),
                              std::array<std::uint8_t, 1>{});
  const Point direction{0.1, -1, 0.1};
  EXPECT_EQ(blocks.normal(blocks.cast({2.5, 6, 2.5}, direction).value(), direction),
            Eigen::Vector3d::UnitY());
}

TEST(Report, LevelsSpanTheFiniteValues) {
  const auto all = report::levels_of(std::array{2.0F, NAN, -1.0F, 0.0F, HUGE_VALF, -HUGE_VALF}, 0);
  EXPECT_EQ(all.low, -1);
  EXPECT_EQ(all.high, 2);
  EXPECT_THAT(all.bytes, testing::ElementsAre(255, 0, 0, 85, 255, 0));
  EXPECT_THAT(report::levels_of(std::array{3.0F, 3.0F}, 0).bytes, testing::ElementsAre(0, 0));

  std::vector<float> ramp(100'001);
  std::iota(ramp.begin(), ramp.end(), 0.0F);
  const auto clipped = report::levels_of(ramp, 0.1);
  EXPECT_NEAR(clipped.low, 10'000, 20);
  EXPECT_NEAR(clipped.high, 90'000, 20);
  EXPECT_EQ(clipped.bytes[30'000], 64);
  EXPECT_EQ(clipped.bytes[95'000], 255);
}

TEST(Report, ThePageHoldsItsDataAsJsonWithBase64) {
  const Json plain{
      {"a<\"", {1, 2.5, nullptr, "</script>\n"}}, {"b", Json::object()}, {"c", Json::array()}};
  report::Page page;
  page.add("plain", plain);
  page.add("packed", Json::array({Json::binary({'f', 'o', 'o', 'b'})}));
  const std::string text = std::move(page).finish();
  const std::string start = R"(id="data">)";
  const std::size_t first = text.find(start) + start.size();
  // The example is from RFC 4648.
  EXPECT_EQ(Json::parse(text.substr(first, text.find('<', first) - first)),
            (Json{{"plain", plain}, {"packed", Json::array({"Zm9vYg=="})}}));
}

}  // namespace
}  // namespace voxfit::test
