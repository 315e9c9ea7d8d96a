// The code of every kind of warning. Users' scripts test for these, so a name is never changed or
// reused. docs/warnings.md says what each means.
#pragma once

#include <string_view>

namespace voxfit {

struct Code {
  std::string_view name;
};

namespace code {

// The case, the options and the files that they name.
inline constexpr Code assumed_sigma{"assumed-sigma"};
inline constexpr Code assumed_unit{"assumed-unit"};
inline constexpr Code heading_unit{"heading-unit"};
inline constexpr Code ignored_key{"ignored-key"};
inline constexpr Code ignored_value{"ignored-value"};
inline constexpr Code image_header{"image-header"};
inline constexpr Code mass_density_unit{"mass-density-unit"};
inline constexpr Code missing_measurements{"missing-measurements"};
inline constexpr Code other_format{"other-format"};
inline constexpr Code override_path{"override-path"};
inline constexpr Code rescaled_twice{"rescaled-twice"};
inline constexpr Code slice_order{"slice-order"};
inline constexpr Code time_history_skipped{"time-history-skipped"};
inline constexpr Code unconverged_points{"unconverged-points"};
inline constexpr Code untrusted_values{"untrusted-values"};

// The specimen.
inline constexpr Code coarsened_volume{"coarsened-volume"};
inline constexpr Code faces_differ{"faces-differ"};
inline constexpr Code not_two_phases{"not-two-phases"};
inline constexpr Code open_face{"open-face"};
inline constexpr Code removed_parts{"removed-parts"};
inline constexpr Code removed_spanning_part{"removed-spanning-part"};
inline constexpr Code third_phase{"third-phase"};
inline constexpr Code noisy_scan{"noisy-scan"};
inline constexpr Code no_deformation{"no-deformation"};
inline constexpr Code failed_windows{"failed-windows"};
inline constexpr Code grey_residual{"grey-residual"};
inline constexpr Code fields_differ{"fields-differ"};
inline constexpr Code unclaimed_voxels{"unclaimed-voxels"};

// The boundaries.
inline constexpr Code coarse_time_step{"coarse-time-step"};
inline constexpr Code crop_cut{"crop-cut"};
inline constexpr Code extrapolated_boundary{"extrapolated-boundary"};
inline constexpr Code flat_measured_boundary{"flat-measured-boundary"};
inline constexpr Code rough_end{"rough-end"};
inline constexpr Code shared_reaction{"shared-reaction"};
inline constexpr Code smoothed_boundary{"smoothed-boundary"};

// The measured points.
inline constexpr Code camera_offset{"camera-offset"};
inline constexpr Code field_header{"field-header"};
inline constexpr Code large_strain{"large-strain"};
inline constexpr Code misplaced_points{"misplaced-points"};
inline constexpr Code missing_components{"missing-components"};
inline constexpr Code repeated_points{"repeated-points"};
inline constexpr Code reversed_axis{"reversed-axis"};
inline constexpr Code strain_scale{"strain-scale"};
inline constexpr Code stray_points{"stray-points"};
inline constexpr Code swapped_axes{"swapped-axes"};
inline constexpr Code systematic_error{"systematic-error"};
inline constexpr Code window_on_surface{"window-on-surface"};
inline constexpr Code window_too_large{"window-too-large"};
inline constexpr Code zero_rows{"zero-rows"};

// A fit's residuals.
inline constexpr Code amplitude_mismatch{"amplitude-mismatch"};
inline constexpr Code few_degrees_of_freedom{"few-degrees-of-freedom"};
inline constexpr Code high_chi2{"high-chi2"};
inline constexpr Code local_misfit{"local-misfit"};
inline constexpr Code reaction_mismatch{"reaction-mismatch"};
inline constexpr Code side_force{"side-force"};
inline constexpr Code structured_residuals{"structured-residuals"};
inline constexpr Code unequal_noise{"unequal-noise"};
inline constexpr Code weighted_chi2{"weighted-chi2"};
inline constexpr Code wild_points{"wild-points"};

// What is inferred from them.
inline constexpr Code at_bound{"at-bound"};
inline constexpr Code further_load{"further-load"};
inline constexpr Code halves_disagree{"halves-disagree"};
inline constexpr Code large_error{"large-error"};
inline constexpr Code law_at_floor{"law-at-floor"};
inline constexpr Code loads_disagree{"loads-disagree"};
inline constexpr Code map_without_data{"map-without-data"};
inline constexpr Code not_identifiable{"not-identifiable"};
inline constexpr Code not_positive_definite{"not-positive-definite"};
inline constexpr Code open_combination{"open-combination"};
inline constexpr Code posterior_at_bound{"posterior-at-bound"};
inline constexpr Code posterior_widened{"posterior-widened"};
inline constexpr Code rival_optimum{"rival-optimum"};
inline constexpr Code single_point_front{"single-point-front"};
inline constexpr Code uncertain_indices{"uncertain-indices"};

// Work that did not converge.
inline constexpr Code basis_not_converged{"basis-not-converged"};
inline constexpr Code batch_not_converged{"batch-not-converged"};
inline constexpr Code chains_not_converged{"chains-not-converged"};
inline constexpr Code front_not_converged{"front-not-converged"};
inline constexpr Code history_incomplete{"history-incomplete"};
inline constexpr Code map_not_converged{"map-not-converged"};
inline constexpr Code posterior_not_converged{"posterior-not-converged"};
inline constexpr Code search_not_converged{"search-not-converged"};
inline constexpr Code solve_not_converged{"solve-not-converged"};
inline constexpr Code sweep_incomplete{"sweep-incomplete"};

// A study, and an export.
inline constexpr Code carried_column{"carried-column"};
inline constexpr Code empty_cell{"empty-cell"};
inline constexpr Code oblique_export{"oblique-export"};
inline constexpr Code row_failed{"row-failed"};
inline constexpr Code shared_not_converged{"shared-not-converged"};
inline constexpr Code specimen_left_out{"specimen-left-out"};
inline constexpr Code specimens_disagree{"specimens-disagree"};

// The run.
inline constexpr Code checkpoint_diverged{"checkpoint-diverged"};
inline constexpr Code gpu_not_used{"gpu-not-used"};
inline constexpr Code idle_ranks{"idle-ranks"};
inline constexpr Code missing_files{"missing-files"};
inline constexpr Code time_limit{"time-limit"};
inline constexpr Code uncoded{"uncoded"};

}  // namespace code

}  // namespace voxfit
