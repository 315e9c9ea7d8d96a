#include "src/studies/inputs.hpp"

#include "src/base/errors.hpp"
#include "src/experiment/measured_file.hpp"

namespace voxfit {
namespace {

// Each input is taken apart by a structured binding. A new member then stops the build here, and
// cannot be forgotten in the checksum that tells whether a checkpoint still fits.

void add_source(const Path& file, const Image& image, Provenance& provenance) {
  const auto& [size, spacing, origin, axes, channels, voxels] = image;
  const Checksum values = std::visit([](const auto& own) { return checksum(own); }, voxels);
  provenance.sources.push_back({file, values});
  provenance.checksum = checksum(provenance.checksum, size, spacing.value_or(Point{}), origin, axes,
                                 channels, voxels.index(), values);
}

void add_source(const Path& file, const Table& table, Provenance& provenance) {
  // Blank lines in a file change `lines`, and no answer.
  const auto& [columns, lines, marks_failures] = table;
  Checksum values = 0;
  for (const auto& column : columns) {
    values = extend_checksum(values, bytes_of(column));
    provenance.checksum = checksum(provenance.checksum, column.size());
  }
  provenance.sources.push_back({file, values});
  provenance.checksum = checksum(provenance.checksum, values, marks_failures);
}

}  // namespace

Inputs read_inputs(const Case& spec, const Arrays& arrays) {
  const ImageSpec& image = spec.image;
  Inputs inputs{read_image(image.file, image.raw, arrays, {.spacing = !image.spacing}), {}, {}};
  if (image.raw && image.raw->shape != inputs.scan.size) {
    throw InputError("{}: its 'shape' is for a raw volume, and {} has [{}] voxels", image.where,
                     image.file.string(), fmt::join(inputs.scan.size, ", "));
  }
  if (image.labels) inputs.labels = read_image(*image.labels, image.raw, arrays);
  if (image.mask) inputs.mask = read_image(*image.mask, image.raw, arrays);
  for (const LoadSpec& load : spec.loads) {
    inputs.tables.push_back(load.measured ? read_measured(*load.measured, inputs.warnings, arrays)
                                          : Table{});
    inputs.noise_tables.push_back(
        load.measured ? read_noise(*load.measured, inputs.warnings, arrays) : Table{});
  }
  return inputs;
}

Provenance provenance_of(const Case& spec, const Inputs& inputs) {
  const auto& [scan, labels, tables, mask, warnings, noise_tables] = inputs;
  Provenance provenance{{}, checksum(spec.text)};
  add_source(spec.image.file, scan, provenance);
  if (spec.image.labels) add_source(*spec.image.labels, labels.value(), provenance);
  if (spec.image.mask) add_source(*spec.image.mask, mask.value(), provenance);
  for (Index l = 0; l < spec.loads.size(); ++l) {
    const auto& measured = spec.loads[l].measured;
    if (measured) add_source(measured->file, tables.at(l), provenance);
    if (measured && measured->noise) add_source(*measured->noise, noise_tables.at(l), provenance);
  }
  return provenance;
}

}  // namespace voxfit
