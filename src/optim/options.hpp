#pragma once

// The names of each optimiser's options.

#include <plait/optim.hpp>

namespace plait::optim {

/// Calls `visit` with each option's name, its field, and the field of that name in each of `others`.
void for_each_option(const auto& visit, SGDOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("momentum", options.momentum, others.momentum...);
  visit("dampening", options.dampening, others.dampening...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("nesterov", options.nesterov, others.nesterov...);
  visit("maximize", options.maximize, others.maximize...);
}

template <class Options>
concept OfAdam = std::same_as<Options, AdamOptions> || std::same_as<Options, AdamWOptions>;

void for_each_option(const auto& visit, OfAdam auto& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("betas", options.betas, others.betas...);
  visit("eps", options.eps, others.eps...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("amsgrad", options.amsgrad, others.amsgrad...);
  visit("maximize", options.maximize, others.maximize...);
  if constexpr (requires { options.decoupled_weight_decay; })
    visit("decoupled_weight_decay", options.decoupled_weight_decay, others.decoupled_weight_decay...);
}

void for_each_option(const auto& visit, RMSpropOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("alpha", options.alpha, others.alpha...);
  visit("eps", options.eps, others.eps...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("momentum", options.momentum, others.momentum...);
  visit("centered", options.centered, others.centered...);
  visit("maximize", options.maximize, others.maximize...);
}

void for_each_option(const auto& visit, AdagradOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("lr_decay", options.lr_decay, others.lr_decay...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("initial_accumulator_value", options.initial_accumulator_value, others.initial_accumulator_value...);
  visit("eps", options.eps, others.eps...);
  visit("maximize", options.maximize, others.maximize...);
}

void for_each_option(const auto& visit, AdadeltaOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("rho", options.rho, others.rho...);
  visit("eps", options.eps, others.eps...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("maximize", options.maximize, others.maximize...);
}

void for_each_option(const auto& visit, AdamaxOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("betas", options.betas, others.betas...);
  visit("eps", options.eps, others.eps...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("maximize", options.maximize, others.maximize...);
}

void for_each_option(const auto& visit, NAdamOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("betas", options.betas, others.betas...);
  visit("eps", options.eps, others.eps...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("momentum_decay", options.momentum_decay, others.momentum_decay...);
  visit("decoupled_weight_decay", options.decoupled_weight_decay, others.decoupled_weight_decay...);
  visit("maximize", options.maximize, others.maximize...);
}

void for_each_option(const auto& visit, RAdamOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("betas", options.betas, others.betas...);
  visit("eps", options.eps, others.eps...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("decoupled_weight_decay", options.decoupled_weight_decay, others.decoupled_weight_decay...);
  visit("maximize", options.maximize, others.maximize...);
}

void for_each_option(const auto& visit, ASGDOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("lambd", options.lambd, others.lambd...);
  visit("alpha", options.alpha, others.alpha...);
  visit("t0", options.t0, others.t0...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("maximize", options.maximize, others.maximize...);
}

void for_each_option(const auto& visit, RpropOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("etas", options.etas, others.etas...);
  visit("step_sizes", options.step_sizes, others.step_sizes...);
  visit("maximize", options.maximize, others.maximize...);
}

void for_each_option(const auto& visit, AdafactorOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("beta2_decay", options.beta2_decay, others.beta2_decay...);
  visit("eps", options.eps, others.eps...);
  visit("d", options.d, others.d...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("maximize", options.maximize, others.maximize...);
}

void for_each_option(const auto& visit, MuonOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("momentum", options.momentum, others.momentum...);
  visit("nesterov", options.nesterov, others.nesterov...);
  visit("ns_coefficients", options.ns_coefficients, others.ns_coefficients...);
  visit("eps", options.eps, others.eps...);
  visit("ns_steps", options.ns_steps, others.ns_steps...);
  visit("adjust_lr_fn", options.adjust_lr_fn, others.adjust_lr_fn...);
}

void for_each_option(const auto& visit, LBFGSOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("max_iter", options.max_iter, others.max_iter...);
  visit("max_eval", options.max_eval, others.max_eval...);
  visit("tolerance_grad", options.tolerance_grad, others.tolerance_grad...);
  visit("tolerance_change", options.tolerance_change, others.tolerance_change...);
  visit("history_size", options.history_size, others.history_size...);
  visit("line_search_fn", options.line_search_fn, others.line_search_fn...);
}

}  // namespace plait::optim
