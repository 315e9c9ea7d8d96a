// TIFF, through libtiff: which of a file's pages are the scan's slices.
#include "src/read/images/codecs/serve.hpp"
#include "src/read/images/codecs/tiff_description.hpp"
#include "src/read/images/flat_array.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

[[noreturn]] void refuse_several(const Tiff& tiff, const std::string& what) {
  throw InputError("{}: holds {}; save the scan as a stack of its own", tiff.file().string(), what);
}

/// The offset of each directory that is not a thumbnail. All must be like the first.
std::vector<toff_t> find_pages(const Tiff& tiff) {
  std::vector<toff_t> pages;
  std::optional<Page> first;
  std::size_t arrays = 0;
  bool has_stack = false;
  do {
    if ((tiff.tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0) continue;
    pages.push_back(TIFFCurrentDirOffset(tiff.get()));
    const Page page(tiff);
    if (!first) first = page;
    if (page != *first)
      refuse_several(
          tiff, fmt::format("pages of several sizes or types, as page {} shows", pages.size()));
    // A stack that was written slice by slice has an array for each.
    const Description description(tiff);
    if (!description.has_shape()) continue;
    has_stack |= !description.dimensions(page).empty();
    if (++arrays > 1 && has_stack) refuse_several(tiff, "several series");
  } while (TIFFReadDirectory(tiff.get()) != 0);
  tiff.require(!pages.empty() && TIFFSetSubDirectory(tiff.get(), pages[0]) != 0);
  return pages;
}

/// ImageJ gives a large stack one directory, and stores the other slices after the first. So does
/// tifffile, when it truncates a file or writes a volume in strips.
ImageSource open_contiguous(const Tiff& tiff, const Page& page, const ImageHeader& header) {
  if (tiff.tag<std::uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE ||
      TIFFIsTiled(tiff.get()) != 0 || page.samples > 1 || page.bits != 8 * bytes_of(page.type)) {
    throw InputError(
        "{}: declares {} slices in one page, which can be read only as plain grey values; save it "
        "with a page for each slice",
        tiff.file().string(), header.size[2]);
  }
  return open_flat(header, stored_bytes(tiff.file()),
                   {TIFFGetStrileOffset(tiff.get(), 0), TIFFIsBigEndian(tiff.get()) != 0, false});
}

ImageSource open_stack(const std::shared_ptr<const Tiff>& tiff, bool as_slice) {
  const Description description(*tiff);
  const std::vector<toff_t> pages = find_pages(*tiff);
  const Page page(*tiff);
  const std::vector<std::size_t> declared = description.dimensions(page);
  if (!as_slice && description.has_several_images()) refuse_several(*tiff, "several series");
  if (declared.size() > 1 || (pages.size() > 1 && page.size[2] > 1))
    refuse_several(*tiff, "several channels or times, in more than three dimensions");
  // tifffile takes three or four slices for the planes of a colour picture.
  if (page.in_planes && (pages.size() > 1 || !description.has_shape())) {
    throw InputError("{}: has {} colour planes, and a scan needs grey values",
                     tiff->file().string(), page.samples);
  }
  const std::size_t slices_a_page = page.in_planes ? page.samples : page.size[2];
  const std::size_t held = pages.size() * slices_a_page;

  ImageHeader header;
  header.size = {page.size[0], page.size[1],
                 as_slice || declared.empty() ? held : std::max(held, declared[0])};
  header.type = page.type;
  header.spacing = description.spacing();
  if (const std::vector<Colour> palette = palette_of(*tiff); !palette.empty())
    judge_palette(palette, PaletteUse::indices, header);
  require_size(tiff->file(), header);
  require_plausible(tiff->file(), static_cast<double>(promised_bytes(header)));
  if (header.size[2] > held && pages.size() > 1) {
    throw InputError(
        "{}: is cut off, or is one of several files: it declares {} slices, and holds {}",
        tiff->file().string(), header.size[2], held);
  }
  if (header.size[2] > held || (page.size[2] > 1 && TIFFIsTiled(tiff->get()) == 0))
    return open_contiguous(*tiff, page, header);
  return {header, [=](const VoxelBox& box) {
            return stack_slices(box, page.type, [&](long z) {
              const toff_t directory = pages[z / slices_a_page];
              tiff->require(directory == TIFFCurrentDirOffset(tiff->get()) ||
                            TIFFSetSubDirectory(tiff->get(), directory) != 0);
              return read_page(*tiff, box.at_slice(z % static_cast<long>(slices_a_page)));
            });
          }};
}

}  // namespace

ImageSource open_files(const std::vector<Path>& files, bool as_slice) {
  const auto tiff = std::make_shared<const Tiff>(files.at(0));
  const std::optional<Rescaling> calibration = Description(*tiff).calibration();
  ImageSource stack = open_stack(tiff, as_slice);
  if (Page(*tiff).is_half) return stack.converted(from_half);
  if (!calibration || (calibration->slope == 1 && calibration->intercept == 0)) return stack;
  // ImageJ stores signed 16-bit values unsigned, with a calibration that shifts them back.
  if (calibration->slope == 1 && calibration->intercept == -32768)
    return stack.header().type == PixelType::uint16 ? stack.rescaled(*calibration) : stack;
  stack.header().remark =
      fmt::format("its values are taken as stored, while ImageJ shows each as {:g} + {:g} x that",
                  calibration->intercept, calibration->slope);
  return stack;
}

}  // namespace voxfit::images
