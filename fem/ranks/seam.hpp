// A halo, for vectors on a device.
//
// Each rank has the whole displacement of a shared node, and an equal part of its force, of its
// diagonal and of its mass. Products then stay local, and a sum of forces times displacements over
// all ranks counts each node once. A product leaves the parts unequal, until they are averaged.
#pragma once

#include "fem/ranks/halo.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit::fem {

class Seam {
 public:
  Seam() = default;
  Seam(kernels::Device& device, const Halo& halo);

  const Communicator& comm() const { return comm_; }

  void average(kernels::NodeBuffer<float>& field) const;
  void average(kernels::NodeBuffer<double>& field) const;
  /// For a sum of squares, of which a rank's part goes with the square of its part of the sum.
  void average_squares(kernels::NodeBuffer<float>& field) const;

 private:
  /// A stretch of `sent_`.
  struct Neighbour {
    Index rank, first, count;
  };

  template <class T>
  void share_out(kernels::NodeBuffer<T>& field, bool squares) const;
  template <class T>
  void trade_values(std::span<kernels::Node<T>> values) const;

  kernels::Device* device_ = nullptr;
  Communicator comm_;
  std::vector<Neighbour> neighbours_;
  kernels::Buffer<Id> sent_;  ///< the nodes of each neighbour in turn
  /// As kernels::AverageCopies takes them. A node's copies are in the order of the ranks, so that
  /// all get the same bits.
  kernels::Buffer<Id> nodes_, start_, sources_;
  /// This rank's values at `sent_`, and then the neighbours'.
  mutable std::pair<kernels::NodeBuffer<float>, kernels::NodeBuffer<double>> values_;
};

}  // namespace voxfit::fem
