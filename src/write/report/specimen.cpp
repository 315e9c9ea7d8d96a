#include "src/base/statistics.hpp"
#include "src/write/description.hpp"
#include "src/write/report/parts.hpp"

namespace voxfit::report {
namespace {

Json describe_marks(const Marks& marks, Index most) {
  const std::vector<Index> chosen = scattered(marks.positions.cols(), most);
  Json json{{"count", marks.count}, {"positions", floats(marks.positions(Eigen::all, chosen))}};
  if (marks.seen.empty()) return json;
  std::vector<std::uint8_t> seen(chosen.size());
  std::ranges::transform(chosen, seen.begin(), [&](Index i) { return marks.seen[i]; });
  json["seen"] = packed(seen);
  return json;
}

}  // namespace

Json specimen_part(const Problem& problem, const SpecimenViews& views, Index room) {
  Json json{{"views", Json::array()}, {"loads", Json::array()}};
  for (const View& view : views.views) {
    json["views"].push_back({{"right", view.right},
                             {"up", view.up},
                             {"low", view.low},
                             {"pixel", view.pixel},
                             {"width", view.width},
                             {"height", view.height},
                             {"pixels", packed(view.pixels)}});
    room -= std::min(room, view.pixels.size() / 3 * 4);
  }
  Index sets = 1;
  for (const LoadMarks& load : views.loads) sets += 2 + load.boundaries.size();
  const Index most = fitting(room / sets, 3 * sizeof(float) + 1);
  for (Index l = 0; l < views.loads.size(); ++l) {
    const LoadMarks& marks = views.loads[l];
    Json boundaries = Json::array();
    for (Index b = 0; b < marks.boundaries.size(); ++b) {
      Json& own = boundaries.emplace_back(describe_marks(marks.boundaries[b], most));
      own["name"] = problem.experiments[l].boundaries[b].name;
      own["conditions"] = conditions_of(problem.experiments[l].spec.boundaries[b],
                                        problem.experiments[l].boundaries[b]);
    }
    json["loads"].push_back({{"name", problem.experiments[l].name()},
                             {"boundaries", boundaries},
                             {"used", describe_marks(marks.used, most)},
                             {"missed", describe_marks(marks.missed, most)}});
  }
  return json;
}

}  // namespace voxfit::report
