#include "src/case/sections.hpp"

namespace voxfit {
namespace {

Triple<Index> read_indices(const Entry& entry, std::int64_t least) {
  const auto items = entry.items(3, "[x, y, z]");
  Triple<Index> indices{};
  for (Index axis = 0; axis < 3; ++axis)
    indices[axis] = items[axis].integer(least, longest_side, "voxels");
  return indices;
}

RawLayout read_raw_layout(const Entry& entry) {
  RawLayout raw{read_indices(entry["shape"], 1)};
  raw.type = static_cast<PixelType>(
      entry["type"].choice({"uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64",
                            "int64", "float32", "float64"}));
  if (const auto order = entry.find("byte_order"))
    raw.big_endian = order->choice({"little", "big"}) == 1;
  if (const auto bytes = entry.find("header_bytes"))
    raw.header_bytes = bytes->integer(0, 1LL << 40);
  return raw;
}

std::vector<Range> read_background(const Entry& entry) {
  std::vector<Range> ranges;
  for (const Entry& item :
       entry.is_array() ? entry.items("[3, [4000, 65535]]") : std::vector{entry}) {
    const auto ends = item.is_array() ? item.items(2, "[low, high]") : std::vector{item, item};
    ranges.push_back({ends[0].number(), ends[1].number()});
    if (ranges.back().low > ranges.back().high) item.fail("must be [low, high], in that order");
  }
  return ranges;
}

}  // namespace

ImageSpec read_image_spec(const Entry& entry, Case& spec) {
  entry.allow({"file",   "labels",     "spacing",       "origin",        "crop",         "coarsen",
               "parts",  "shape",      "type",          "byte_order",    "header_bytes", "smooth",
               "refine", "blur",       "surface_error", "spacing_error", "region",       "mask",
               "values", "background", "slice_order",   "repeat"});
  ImageSpec image;
  image.where = entry.where();
  image.file = read_path(entry["file"], spec);
  if (const auto labels = entry.find("labels")) image.labels = read_path(*labels, spec);
  if (const auto spacing = entry.find("spacing")) image.spacing = read_one_or_three(*spacing);
  if (const auto origin = entry.find("origin")) image.origin = read_point(*origin);
  if (const auto crop = entry.find("crop")) {
    crop->allow({"start", "size"});
    image.crop = Crop{read_indices((*crop)["start"], 0), read_indices((*crop)["size"], 1)};
  }
  if (const auto region = entry.find("region")) image.region = read_cylinder(*region);
  if (const auto mask = entry.find("mask")) image.mask = read_path(*mask, spec);
  if (const auto coarsen = entry.find("coarsen")) image.coarsen = coarsen->integer(1, 64);
  if (const auto smooth = entry.find("smooth")) image.smooth = smooth->within(0, 32);
  if (const auto refine = entry.find("refine")) image.refine = refine->integer(1, 8);
  if (const auto blur = entry.find("blur")) image.blur = blur->within(0, 1e6);
  if (const auto error = entry.find("surface_error")) image.surface_error = error->within(0, 1e6);
  if (const auto error = entry.find("spacing_error")) {
    image.spacing_error = error->within(0, HUGE_VAL);
    if (image.spacing_error >= 0.2)
      error->fail("is relative, and must be below 0.2: write 0.5% as 0.005");
  }
  if (const auto parts = entry.find("parts")) {
    image.parts = static_cast<KeptParts>(parts->choice({"largest", "spanning"}));
  }
  if (const auto repeat = entry.find("repeat")) image.repeat = read_path(*repeat, spec);
  if (const auto values = entry.find("values"))
    image.values = static_cast<ImageValues>(values->choice({"stored", "hu", "density"}));
  if (const auto background = entry.find("background"))
    image.background = read_background(*background);
  if (const auto order = entry.find("slice_order"))
    image.slice_order = static_cast<SliceOrder>(order->choice({"files", "positions"}));
  for (const char* key : {"shape", "type", "byte_order", "header_bytes"}) {
    if (entry.find(key)) image.raw = read_raw_layout(entry);
  }
  return image;
}

}  // namespace voxfit
