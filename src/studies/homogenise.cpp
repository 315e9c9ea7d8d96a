#include "src/studies/homogenise.hpp"

#include "src/base/errors.hpp"
#include "src/diagnostics/estimate_checks.hpp"
#include "src/diagnostics/face_checks.hpp"
#include "src/homogenisation/periodic.hpp"

namespace voxfit {

HomogeniseResult homogenise(const Analysis& analysis, const std::vector<Material>& materials,
                            kernels::Device& device, const Job& job) try {
  const Stopwatch watch;
  const Problem& problem = analysis.problem;
  const Specimen& specimen = *problem.specimen;
  HomogeniseResult result;
  result.materials = materials;
  result.conditions = analysis.spec.homogenised.value();
  check_faces(problem, result.conditions, result.warnings);
  check_laws(specimen, materials, result.warnings);

  const fem::Elasticity elasticity = specimen.elasticity(materials);
  const BoxResponse response =
      result.conditions == Conditions::periodic
          ? periodic_response(problem, elasticity, device, job)
          : held_response(problem, elasticity, result.conditions, device, job);
  if (!response.converged)
    result.fail(code::solve_not_converged,
                "a strain of the box did not converge, so the stiffness is too high");
  const auto physical = [&](const fem::Voigt& tensor) {
    return fem::as_matrix(fem::turned(fem::as_entries(tensor), specimen.frame.axes.transpose()));
  };
  result.stiffness = physical(response.stiffness);
  result.constants = engineering_constants(result.stiffness);
  result.orthotropy = nearest_orthotropy(result.stiffness);
  const auto [voigt, reuss] = mixture_bounds(specimen.mesh, elasticity);
  result.bounds = {physical(voigt), physical(reuss)};
  result.solid_fraction = static_cast<double>(specimen.elements) *
                          to_vector(specimen.mesh.spacing).prod() / box_sizes(specimen.mesh).prod();

  result.full_solves = 6;
  result.iterations = response.iterations;
  result.conclude(analysis, job, device);
  result.seconds.solve = watch.seconds();
  return result;
} catch (const fem::FactorsTooLarge& error) {
  throw InputError("{}: {}; use solver.method = \"multigrid\"", analysis.problem.where,
                   error.what());
}

}  // namespace voxfit
