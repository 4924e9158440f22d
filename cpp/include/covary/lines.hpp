// Straight lines through two variables that may both carry error.
#pragma once

#include "covary/linear_model.hpp"
#include "covary/moments.hpp"

namespace covary {

enum class LineMethod { ols, sma, ma, ranged_ma, deming, weighted_deming, passing_bablok, theil_sen };

/// Whether the line and its errors follow from the moments alone, unless it is robust.
constexpr bool follows_from_sums(LineMethod method) {
  return method == LineMethod::ols || method == LineMethod::sma || method == LineMethod::ma;
}

struct LineOptions {
  LineMethod method = LineMethod::sma;
  bool robust = false;            ///< Huber's estimate of centre and scatter, for SMA and MA.
  double error_ratio = 1;         ///< Deming: the error variance of x over that of y.
  bool relative_ranging = false;  ///< Ranged MA: divide by the maximum, not the range.
  double quantile = 0;            ///< Rank methods: the normal quantile of the limits.
  bool estimate_only = false;     ///< Skips the work that only errors and limits need.
  /// What the caller has already taken from the values. It matters to the lines that depend on the true zero.
  double x_taken = 0, y_taken = 0;
};

/// In the data's units. What a method does not use is NaN.
struct LineFit {
  Moments moments;
  LinearModel model;  ///< For `evaluate`.
  double slope = kNaN, intercept = kNaN;

  // The scatter that the line was fitted to: robust or weighted where the line is, uncentred with no intercept.
  double x_centre = kNaN, y_centre = kNaN;
  double x_size = kNaN, y_size = kNaN;            ///< Roots of the sums of squares.
  double correlation = kNaN, unexplained = kNaN;  ///< r and 1 - r^2.
  double aspect = 1;                              ///< The line is the major axis of (aspect x, y).
  double slope_factor = 1, height_factor = 1;     ///< What robustness multiplies the variances by.

  // Standard errors of the slope and of the height at x_centre, with their correlation, where no formula gives them.
  double slope_error = kNaN;
  double height_error = kNaN;
  double error_correlation = 0;

  // Rank methods. A limit is infinite where there are too few slopes.
  double slope_low = kNaN, slope_high = kNaN, intercept_low = kNaN, intercept_high = kNaN;
  double slope_score = kNaN, intercept_score = kNaN;  ///< Normal scores against zero.
  double least_p = 0;                                 ///< Two-sided, of the slope's test against zero; see LeastP.
  double cusum = kNaN;  ///< Passing and Bablok's statistic of linearity, on Kolmogorov's scale.
};

/// A LineFit's numbers, by name.
inline constexpr std::pair<const char*, double LineFit::*> kLineFigures[]{
    {"slope", &LineFit::slope},
    {"intercept", &LineFit::intercept},
    {"x_centre", &LineFit::x_centre},
    {"y_centre", &LineFit::y_centre},
    {"x_size", &LineFit::x_size},
    {"y_size", &LineFit::y_size},
    {"correlation", &LineFit::correlation},
    {"unexplained", &LineFit::unexplained},
    {"aspect", &LineFit::aspect},
    {"slope_factor", &LineFit::slope_factor},
    {"height_factor", &LineFit::height_factor},
    {"slope_error", &LineFit::slope_error},
    {"height_error", &LineFit::height_error},
    {"error_correlation", &LineFit::error_correlation},
    {"slope_low", &LineFit::slope_low},
    {"slope_high", &LineFit::slope_high},
    {"intercept_low", &LineFit::intercept_low},
    {"intercept_high", &LineFit::intercept_high},
    {"slope_score", &LineFit::slope_score},
    {"intercept_score", &LineFit::intercept_score},
    {"cusum", &LineFit::cusum},
    {"least_p", &LineFit::least_p}};

/// The design's one predictor is x and its response y. Robust, ranged, weighted and rank lines hold both in memory.
LineFit fit_line(const Design& design, const Source& source, const LineOptions& options);
/// Given the source's moments. A least-squares, SMA or MA line that is not robust reads nothing more.
LineFit fit_line(const Design& design, const Moments& moments, const Source& source, const LineOptions& options);
/// Throws if the options cannot go together.
void check_line_options(const Design& design, const LineOptions& options);

/// For a rank method, the normal score against a slope; or against an intercept, which is NaN unless the intercept's
/// limits are those of the slope.
double rank_line_score(const Design& design, const Source& source, LineMethod method, double value, bool is_intercept);

}  // namespace covary
