#include "src/studies/inputs.hpp"

#include "src/base/errors.hpp"
#include "src/experiment/measured_file.hpp"
#include "src/studies/scan_file.hpp"

namespace voxfit {
namespace {

void add_source(const Path& file, const UprightImage& image, const Slab& slab,
                Provenance& provenance) {
  const auto values = static_cast<Checksum>(
      joined(slab.comm.gather(std::vector{image.digest(slab.slices_of(image))})).sum);
  provenance.sources.push_back({file, values});
  provenance.checksum = checksum(provenance.checksum, image.size(), values);
}

void add_source(const Path& file, const UprightImage& later, Provenance& provenance) {
  const auto values = static_cast<Checksum>(later.digest(later.box()).sum);
  provenance.sources.push_back({file, values});
  provenance.checksum = checksum(provenance.checksum, later.size(), values,
                                 later.frame().voxel_steps, later.frame().first_voxel);
}

// These inputs are taken apart by a structured binding. A new member then stops the build here, and
// cannot be forgotten in the checksum that tells whether a checkpoint still fits.

void add_source(const Path& file, const Table& table, Provenance& provenance) {
  // Blank lines in a file change `lines`, and no answer.
  const auto& [columns, lines, marks_failures, stated_units] = table;
  Checksum values = 0;
  for (const auto& column : columns) {
    values = extend_checksum(values, bytes_of(column));
    provenance.checksum = checksum(provenance.checksum, column.size());
  }
  for (const std::string& unit : stated_units)
    provenance.checksum = checksum(provenance.checksum, unit);
  provenance.sources.push_back({file, values});
  provenance.checksum = checksum(provenance.checksum, values, marks_failures);
}

}  // namespace

Inputs read_inputs(const Case& spec, const Arrays& arrays) {
  const ImageSpec& image = spec.image;
  Inputs inputs;
  inputs.scan = open_scan(spec, arrays, inputs.warnings);
  if (image.labels) inputs.labels = open_image(*image.labels, image.raw, arrays);
  if (image.mask) inputs.mask = open_image(*image.mask, image.raw, arrays);
  for (const auto& [file, source] :
       {std::tie(image.labels, inputs.labels), std::tie(image.mask, inputs.mask)}) {
    if (file && source && !source->header().remark.empty() && !source->header().remarks_on_spacing)
      warn(inputs.warnings, code::image_header, "{}: {}", file->string(), source->header().remark);
  }
  if (image.repeat && spec.has_scans())
    inputs.repeat = open_later_scan(spec, *image.repeat, inputs.scan.header(), arrays);
  for (const LoadSpec& load : spec.loads) {
    if (load.has_scan())
      inputs.loaded.emplace(inputs.tables.size(), open_later_scan(spec, load.measured->file,
                                                                  inputs.scan.header(), arrays));
    inputs.tables.push_back(load.measured && !load.has_scan()
                                ? read_measured(*load.measured, inputs.warnings, arrays)
                                : Table{});
    inputs.noise_tables.push_back(
        load.measured ? read_noise(*load.measured, inputs.warnings, arrays) : Table{});
  }
  return inputs;
}

Provenance provenance_of(const Case& spec, const Inputs& inputs, const Scan& scan,
                         const Slab& slab) {
  const auto& [source, labels, tables, mask, warnings, noise_tables, loaded, repeat] = inputs;
  const Frame& frame = scan.greys.frame();
  Provenance provenance{{},
                        checksum(spec.text, frame.voxel_steps, frame.first_voxel, frame.file_size,
                                 frame.counts_down, frame.first_number, source.header().type)};
  add_source(spec.image.file, scan.greys, slab, provenance);
  if (spec.image.labels) add_source(*spec.image.labels, scan.labels, slab, provenance);
  if (spec.image.mask) add_source(*spec.image.mask, scan.mask.value(), slab, provenance);
  for (Index l = 0; l < spec.loads.size(); ++l) {
    const auto& measured = spec.loads[l].measured;
    if (loaded.contains(l)) add_source(measured.value().file, loaded.at(l), provenance);
    if (measured && !measured->is_scan) add_source(measured->file, tables.at(l), provenance);
    if (measured && measured->noise) add_source(*measured->noise, noise_tables.at(l), provenance);
  }
  if (repeat) add_source(spec.image.repeat.value(), *repeat, provenance);
  return provenance;
}

}  // namespace voxfit
