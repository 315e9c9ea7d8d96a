// The four launchers, and the kernels that each takes. A back end visits these lists, so
// naming a kernel here compiles it for every device.
#pragma once

#include "kernels/algebra/panels.hpp"
#include "kernels/algebra/smoothing.hpp"
#include "kernels/algebra/vectors.hpp"
#include "kernels/elasticity/batch_vectors.hpp"
#include "kernels/elasticity/coarsening.hpp"
#include "kernels/elasticity/energies.hpp"
#include "kernels/elasticity/genes.hpp"
#include "kernels/elasticity/projection.hpp"
#include "kernels/elasticity/reduced_modes.hpp"
#include "kernels/elasticity/relaxation.hpp"
#include "kernels/elasticity/sampling.hpp"
#include "kernels/elasticity/stresses.hpp"
#include "kernels/images/matching.hpp"
#include "kernels/launch/one_of.hpp"
#include "kernels/runtime/device.hpp"
#include "kernels/runtime/peak.hpp"
#include "kernels/search/chains.hpp"
#include "kernels/search/genetic.hpp"
#include "kernels/search/pareto.hpp"

namespace voxfit::kernels {

struct EachKernel {
  OneOf<Convert<double, float>, Convert<float, double>, Convert<float, float>,
        Convert<double, double>, SetEntries<float>, SetEntries<double>, TakeEntries, AddScaled,
        AddProducts<float>, AddProducts<double>, CopyNodes<float>, CopyNodes<double>,
        AverageCopies<float>, AverageCopies<double>, PlaceBlocks, ToBox, FromBox, MultiplyAdds,
        SupportSprings, PullSprings, InvertDiagonal, SmoothFirst, SmoothNext, RandomForces,
        CgDirection, SpreadConstants, SpreadFactors, EvenDiagonal, JacobiStart, JacobiStep,
        KrylovFirstStep, KrylovSecondStep, DenseProduct, Prolong, MomentsFromVoxels,
        SpringsFromSupports, CoarsenElements<Cells<OctantCell>>, CoarsenElements<Cells<AnyCell>>,
        CoarsenSprings, CopyCells, Interpolate, CombineBasis, DecodeMaterials, ReducedMisfit,
        FitModes, AddMisfit, Populate, Mutate, Tournament, CountScores, AccumulateScores, Survive,
        Breed, FindDominators, ListUnranked, PeelFront, MeasureCrowding, SurviveByRank, LowestSum,
        Propose, Accept, Sphere, ReducedReactions, BatchColour<BatchProduct<BatchVoxels<float>>>,
        BatchColour<BatchProduct<BatchVoxels<double>>>, BatchColour<BatchProduct<BatchCells>>,
        BatchColour<BatchVoxelBound>, BatchColour<BatchCellBound>, BatchCoarsen<BatchVoxels<float>>,
        BatchCoarsen<BatchCells>, BatchTransfer, BatchSprings, BatchSetEntries<float>,
        BatchSetEntries<double>, BatchSpread, BatchExtract, BatchMeasure, BatchCurvature,
        BatchTotal, BatchDirection, BatchAdvance, Differentiate, WarpCubes, TryShifts, MatchWindows>
      kernel;
};

struct ScatterKernel {
  OneOf<VoxelProduct<float>, VoxelProduct<double>, VoxelProduct<float, true>,
        VoxelProduct<double, true>, VoxelDiagonal, CoarseProduct<Cells<OctantCell>>,
        CoarseProduct<Cells<AnyCell>>, CoarseDiagonal<Cells<OctantCell>>,
        CoarseDiagonal<Cells<AnyCell>>, Restrict>
      kernel;
  AroundTasks around;
};

struct SumKernel {
  OneOf<Dot<float>, Dot<double>, MeasureForces, LanczosOrthogonalise, CgMeasure, CgCurvature,
        CgAdvance, KrylovMeasure, MutualEnergy, CentreStresses, ProjectStiffness, ProjectTensor,
        ProjectForces>
      kernel;
};

struct TileKernel {
  OneOf<RelaxTiles, PanelKernel<PanelStep::update>, PanelKernel<PanelStep::factor>,
        PanelKernel<PanelStep::divide>, PanelKernel<PanelStep::forward_diagonal>,
        PanelKernel<PanelStep::forward_strip>, PanelKernel<PanelStep::backward_strip>,
        PanelKernel<PanelStep::backward_diagonal>>
      kernel;
};

template <class Kernel>
void require_whole_blocks(Index count) {
  if (Packed<Kernel> && count % block_size != 0) {
    throw std::logic_error("a packed kernel needs a multiple of the block size");
  }
}

/// Calls the kernel for indices 0 to count - 1, in any order.
template <class Kernel>
void for_each(Device& device, Index count, const Kernel& kernel) {
  require_whole_blocks<Kernel>(count);
  if (count > 0) device.run(count, EachKernel{kernel});
}

/// Adds up what the schedule's elements put on their corners, as the kernel's `sums` say. A CPU
/// calls the kernel, which adds by itself, and a GPU its `at_corners`.
template <class Kernel>
void scatter(Device& device, const Schedule& schedule, const Kernel& kernel,
             const AroundTasks& around = {}) {
  device.run(schedule, ScatterKernel{kernel, around});
}

/// For each tile, runs the kernel's `phases` for its `threads`, with a barrier between the phases
/// and one `Shared` for them all.
template <class Kernel>
void for_each_tile(Device& device, Index tiles, const Kernel& kernel) {
  if (tiles > 0) device.run(tiles, TileKernel{kernel});
}

/// Sums the kernel over its indices for each column, in an order that `count` alone fixes. The
/// results go to sums[column * Kernel::sums + k] in device memory.
template <class Kernel>
void reduce(Device& device, Index count, const Kernel& kernel, double* sums, Index columns = 1) {
  require_whole_blocks<Kernel>(count);
  device.run(count, columns, SumKernel{kernel}, sums);
}

/// A single sum, brought to the host by way of `slot`.
template <class Kernel>
double total(Device& device, Index count, const Kernel& kernel, Buffer<double>& slot) {
  static_assert(Kernel::sums == 1);
  reduce(device, count, kernel, slot.data());
  return slot.download(0, 1)[0];
}

}  // namespace voxfit::kernels
