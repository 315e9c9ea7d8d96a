#include "src/read/images/source.hpp"

#include <memory>

#include "src/read/images/pixels.hpp"

namespace voxfit {
namespace {

template <class Real>
std::vector<Real> convert_all(const Image::Voxels& stored,
                              const std::function<double(double)>& convert) {
  return std::visit(
      [&](const auto& values) {
        std::vector<Real> converted(values.size());
        for (std::size_t i = 0; i < values.size(); ++i)
          converted[i] = static_cast<Real>(convert(static_cast<double>(values[i])));
        return converted;
      },
      stored);
}

}  // namespace

ImageSource::ImageSource(Image image) {
  const auto kept = std::make_shared<const Image>(std::move(image));
  const ImageSource view = viewing(*kept);
  header_ = view.header_;
  reader_ = [kept, view](const VoxelBox& box) { return view.read(box); };
}

ImageSource ImageSource::viewing(const Image& image) {
  ImageHeader header{{image.size, image.spacing, image.origin, image.axes, image.channels,
                      images::type_of(image.voxels)}};
  header.placed = image.spacing || image.axes != Image{}.axes;
  return {header, [&image](const VoxelBox& box) {
            return images::reframed(image.voxels, {{}, image.size}, box);
          }};
}

Image::Voxels ImageSource::read(const VoxelBox& wanted) const {
  const VoxelBox inside = wanted.clipped(box());
  if (inside.count() == 0) return images::zeros(header_.type, wanted.count() * header_.channels);
  if (inside == wanted) return reader_(wanted);
  return images::reframed(reader_(inside), inside, wanted);
}

Image ImageSource::whole() const {
  return {header_.size, header_.spacing,  header_.origin,
          header_.axes, header_.channels, read(box())};
}

ImageSource ImageSource::converted(std::function<double(double)> convert, PixelType type) const {
  ImageHeader header = header_;
  header.type = type;
  return {header, [stored = reader_, convert = std::move(convert), type](const VoxelBox& box) {
            return type == PixelType::float32
                       ? Image::Voxels(convert_all<float>(stored(box), convert))
                       : Image::Voxels(convert_all<double>(stored(box), convert));
          }};
}

ImageSource ImageSource::rescaled(const Rescaling& rescaling) const {
  const bool single = images::bytes_of(header_.type) <= 2 || header_.type == PixelType::float32;
  return converted([=](double stored) { return rescaling.slope * stored + rescaling.intercept; },
                   single ? PixelType::float32 : PixelType::float64);
}

}  // namespace voxfit
