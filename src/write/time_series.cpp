#include "src/write/time_series.hpp"

#include <fmt/format.h>

#include <boost/property_tree/detail/xml_parser_utils.hpp>

#include "src/write/probe_table.hpp"
#include "src/write/vti.hpp"

namespace voxfit {
namespace {

constexpr Index sampled_steps = 4000;

std::vector<std::string> reaction_headings(const Experiment& experiment) {
  std::vector<std::string> headings{"t"};
  std::ranges::copy(experiment.reaction_names(), std::back_inserter(headings));
  headings.insert(headings.end(), {"kinetic_energy", "strain_energy", "load_work"});
  return headings;
}

}  // namespace

TimeSeries::TimeSeries(const Experiment& experiment, const std::vector<Material>& materials,
                       const Probes* probes, Noise& noise, bool fields, Stage stage,
                       const OpenTable& open)
    : specimen_(experiment.specimen.get()),
      spec_(&experiment.spec),
      materials_(&materials),
      probes_(probes),
      noise_(&noise),
      fields_(fields),
      stage_(std::move(stage)),
      sample_{reaction_headings(experiment), {}},
      reactions_(open(spec_->name + ".reactions", sample_.headings)) {
  sample_.values.resize(sample_.headings.size());
  if (probes == nullptr) return;
  std::vector<std::string> headings{"t"};
  headings.insert(headings.end(), column_keys.begin(), column_keys.end());
  probed_ = open(spec_->name + ".probe", headings);
}

void TimeSeries::add(Index step, fem::Newmark& state) {
  const TimeSpec& spec = spec_->time.value();
  const double time = spec.time_of(step);
  std::vector row{time};
  for (const Point& reaction : state.reactions())
    row.insert(row.end(), reaction.begin(), reaction.end());
  const auto [kinetic, strain, work] = state.energies();
  row.insert(row.end(), {kinetic, strain, work});
  reactions_.add_row(row);
  if (step % ((spec.steps + sampled_steps - 1) / sampled_steps) == 0) {
    for (Index c = 0; c < row.size(); ++c) sample_.values[c].push_back(row[c]);
  }
  if (probed_)
    add_probe_rows(*probed_, probe(*specimen_, state.displacements(), *probes_, *noise_), {time});

  if (!fields_ || (step % spec.fields_every != 0 && step != spec.steps)) return;
  const std::string name =
      fmt::format("{}.step{:0{}}.vti", spec_->name, step, std::to_string(spec.steps).size());
  const fem::Field displacements = state.displacements();
  write_vti(stage_(name), Fields(*specimen_, *materials_, displacements));
  data_sets_ += fmt::format("<DataSet timestep=\"{}\" file=\"{}\"/>\n", time,
                            boost::property_tree::xml_parser::encode_char_entities(name));
}

Columns TimeSeries::finish() {
  reactions_.finish();
  if (probed_) probed_->finish();
  if (!fields_) return sample_;
  write_file(stage_(spec_->name + ".pvd"),
             fmt::format("<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"0.1\">\n"
                         "<Collection>\n{}</Collection>\n</VTKFile>\n",
                         data_sets_));
  return sample_;
}

}  // namespace voxfit
