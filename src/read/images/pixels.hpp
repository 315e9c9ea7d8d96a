// Plain arrays of pixels, which the readers of all formats share.
#pragma once

#include <filesystem>
#include <span>

#include "src/read/images/source.hpp"

namespace voxfit::images {

using Path = std::filesystem::path;

Image::Voxels zeros(PixelType type, std::size_t count);

PixelType type_of(const Image::Voxels& voxels);
std::size_t bytes_of(PixelType type);
std::span<char> bytes_of(Image::Voxels& voxels);
std::span<const char> bytes_of(const Image::Voxels& voxels);

/// The voxels of `wanted`, from those of `held`, which has some. Those that it lacks are 0.
Image::Voxels reframed(const Image::Voxels& voxels, const VoxelBox& held, const VoxelBox& wanted);

/// The voxels of a box, from read(z) for each of its slices.
Image::Voxels stack_slices(const VoxelBox& box, PixelType type,
                           const std::function<Image::Voxels(long)>& read);

/// Makes one channel of a grey picture that was saved in colour, and drops its opacity. Throws an
/// InputError that names the file where it has real colours.
void merge_grey_channels(Image::Voxels& voxels, std::size_t channels, const Path& file);

/// Value `index` of a row that packs values of fewer than 16 bits, with the highest bit first.
unsigned packed_value(std::span<const char> row, std::size_t index, std::size_t bits);

/// The number whose bits in IEEE's half precision are `stored`.
double from_half(double stored);

}  // namespace voxfit::images
