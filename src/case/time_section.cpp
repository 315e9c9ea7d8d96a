#include <algorithm>

#include "src/case/sections.hpp"

namespace voxfit {
namespace {

constexpr std::int64_t most_time_steps = 10'000'000;
constexpr Index usual_field_files = 20;
constexpr Index most_field_files = 10'000;

std::vector<std::array<double, 2>> read_amplitude(const Entry& entry) {
  std::vector<std::array<double, 2>> points;
  for (const Entry& point : entry.items("[[0, 0], [1e-4, 1]]")) {
    const auto pair = point.items(2, "[time, amplitude]");
    const double time = pair[0].number();
    if (time < 0) point.fail("a history starts at time 0, not {}", time);
    if (!points.empty() && time <= points.back()[0])
      point.fail("the times must rise, and {} follows {}", time, points.back()[0]);
    points.push_back({time, pair[1].number()});
  }
  return points;
}

double read_damping(const Entry& entry, const char* key) {
  const auto value = entry.find(key);
  if (value && value->number() < 0) value->fail("must be 0 or more");
  return value ? value->number() : 0;
}

}  // namespace

double TimeSpec::amplitude_at(double time) const {
  const auto after = std::ranges::upper_bound(amplitude, std::array{time, HUGE_VAL});
  if (after == amplitude.begin()) return amplitude.front()[1];
  const auto [start, value] = *(after - 1);
  if (after == amplitude.end()) return value;
  return std::lerp(value, (*after)[1], (time - start) / ((*after)[0] - start));
}

TimeSpec read_time(const Entry& entry, const Case& spec) {
  entry.allow({"step", "steps", "amplitude", "damping", "fields_every"});
  TimeSpec time{entry["step"].positive(),
                static_cast<Index>(entry["steps"].integer(1, most_time_steps))};
  if (time.step < 1e-15 || time.step > 1e9) entry["step"].fail("must be from 1e-15 to 1e9 s");
  if (const auto amplitude = entry.find("amplitude")) time.amplitude = read_amplitude(*amplitude);
  if (const auto damping = entry.find("damping")) {
    damping->allow({"mass", "stiffness"});
    time.mass_damping = read_damping(*damping, "mass");
    time.stiffness_damping = read_damping(*damping, "stiffness");
  }
  time.fields_every = (time.steps + usual_field_files - 1) / usual_field_files;
  if (const auto every = entry.find("fields_every")) {
    time.fields_every = every->integer(1, most_time_steps);
    if (time.steps / time.fields_every > most_field_files)
      every->fail("makes {} files, and the limit is {}", time.steps / time.fields_every,
                  most_field_files);
  }
  for (const MaterialSpec& material : spec.materials) {
    if (material.mass_density) continue;
    throw InputError(
        "{}: needs a 'mass_density' in t/mm^3 for the time history of {}; bone has about 1.9e-9",
        material.where, entry.where());
  }
  return time;
}

}  // namespace voxfit
