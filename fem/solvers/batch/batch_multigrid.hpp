// The preconditioner of a batch: each candidate has Galerkin levels of its own, on the coarse
// meshes that a single solve uses too. Vectors are laid out as
// kernels/elasticity/batch_operators.hpp says.
#pragma once

#include "fem/solvers/multigrid/coarsening.hpp"
#include "kernels/elasticity/batch_operators.hpp"
#include "kernels/runtime/device.hpp"

namespace voxfit::fem {

/// Its operators are those of voxels of unit volume.
class BatchMultigrid {
 public:
  template <class T>
  using Buffer = kernels::Buffer<T>;

  /// For up to `capacity` candidates.
  BatchMultigrid(kernels::Device& device, const Mesh& mesh, Index capacity);

  /// `lame` has a row of `width` values for each material's lambda and mu, which should be near 1.
  void update(Index width, const std::vector<double>& lame, const std::vector<Id>& held);

  /// forces -= K u in double precision, and zero at the held components.
  void subtract_product(const double* u, double* forces) const;

  /// The input of `apply`, which overwrites it.
  float* forces() { return levels_[0].residual.data(); }
  const float* apply();

 private:
  struct Transfer {
    Buffer<Id> start;
    Buffer<Id> column;
    Buffer<float> weight;
  };

  struct Level {
    Index nodes = 0;
    Index elements = 0;
    Index run_length = 1;
    Buffer<Id> corners;
    std::vector<Id> colour_start;
    Buffer<Id> by_colour;
    Buffer<float> inverse_diagonal, residual, step, solution;

    // Not on the finest level.
    Triple<float> inverse_size{};
    Buffer<Id> child_start, children;
    Buffer<std::uint8_t> octants;
    Transfer restriction, prolongation;
    Buffer<float> moments, springs;
  };

  template <class AnyMesh>
  Level& add_level(const AnyMesh& mesh);
  void add_coarse_level(const CoarseMesh& mesh);
  Index size(Index level) const { return 3 * levels_[level].nodes * width_; }
  template <class T>
  kernels::BatchVoxels<T> voxels() const;
  kernels::BatchCells cells(Index level) const {
    return {levels_[level].moments.data(), levels_[level].inverse_size};
  }
  template <class Kernel, class... Arguments>
  void for_elements(Index level, const Arguments&... arguments) const;
  template <class T>
  void clear_held(T* vector) const;
  void transfer(const Transfer& matrix, float scale, const Buffer<float>& from,
                Buffer<float>& to) const;
  void update_coarse(Index level, const Buffer<float>& finer_springs);
  void take_step(Index level);
  void smooth(Index level, bool first);
  void cycle(Index level);

  kernels::Device* device_;
  Index capacity_;
  Index width_ = 0;
  Point spacing_{};
  Buffer<Id> materials_;
  Buffer<double> lame_;
  Buffer<Id> held_;
  std::vector<Level> levels_;
  std::function<void()> recorded_cycle_;
};

}  // namespace voxfit::fem
