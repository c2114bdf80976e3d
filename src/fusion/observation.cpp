#include "fusion/observation.hpp"

#include <algorithm>

#include "backends/registry.hpp"
#include "fusion/nans.hpp"
#include "runtime/scoped.hpp"
#include "runtime/timeline.hpp"

namespace plait::fusion {
namespace {

constinit thread_local Observation* innermost_observation = nullptr;

}  // namespace

/// Finds out whether the results of one call have a NaN, and if so where that came from.
class Observation::NanWatch {
 public:
  NanWatch(Call& call, Inputs inputs) : call_(call) {
    for (const Array* x : inputs)
      if (x != nullptr) inputs_.push_back({*x, x->buffer->version});
    // Afterwards it would be too late to ask of the target of an in-place operation.
    if (!inputs_.empty() && call.name.ends_with('_')) inputs_[0].had_nan = has_nan(inputs_[0].array);
  }

  void finish(std::span<const Array> outputs) {
    for (const Array& y : outputs)
      if (y.buffer && !is_mere_view(y)) check(y);
    for (const Input& x : inputs_)
      if (x.is_written()) check(x.array);
  }

  void let_go_of(const Array& x) {
    std::erase_if(inputs_, [&](const Input& input) { return input.array.buffer == x.buffer; });
  }

 private:
  struct Input {
    bool is_written() const { return array.buffer->version != version; }

    Array array;
    std::uint64_t version;
    std::optional<bool> had_nan = {};
  };

  bool is_mere_view(const Array& y) {
    const auto base = std::ranges::find(inputs_, y.buffer, [](const Input& x) { return x.array.buffer; });
    if (base != inputs_.end() && !call_.nan) call_.nan = nan_source_of(y);
    return base != inputs_.end();
  }

  void check(const Array& result) {
    if (!has_nan(result)) {
      if (result.is_as_large_as_storage()) set_nan_source(result, nullptr);
      return;
    }
    // A call that ran within this one knows better.
    std::shared_ptr<const NanSource> source = nan_source_of(result);
    if (!source || source->order < call_.order) source = inherited();
    if (!source) source = std::make_shared<NanSource>(NanSource{call_.name, call_.site, call_.order});
    set_nan_source(result, source);
    call_.nan = std::move(source);
  }

  /// The earliest source among the inputs. A target comes last, since its old values may not have been read.
  std::shared_ptr<const NanSource> inherited() const {
    for (const bool is_target : {false, true}) {
      std::shared_ptr<const NanSource> earliest;
      for (std::size_t i = 0; i < inputs_.size(); ++i) {
        const Input& x = inputs_[i];
        if (x.is_written() != is_target) continue;
        std::shared_ptr<const NanSource> source = nan_source_of(x.array);
        if (is_target ? !x.had_nan.value_or(source != nullptr) : !has_nan(x.array)) continue;
        if (!source) source = std::make_shared<NanSource>(NanSource{call_.name, call_.site, call_.order, i});
        if (!earliest || source->order < earliest->order) earliest = std::move(source);
      }
      if (earliest) return earliest;
    }
    return {};
  }

  Call& call_;
  std::vector<Input> inputs_;
};

Observation::Observation(std::string_view name, Inputs inputs, Extent extent, std::shared_ptr<const Call> cause)
    : outer_(innermost_observation) {
  const timeline::Settings settings = timeline::settings();
  const bool seeks_anomalies = is_observed_by(Observer::anomalies);
  std::shared_ptr<const CallSite> site = seeks_anomalies || settings.stacks ? current_call_site() : nullptr;
  if (seeks_anomalies) {
    call_ = new_call(name, !site && outer_ != nullptr && outer_->call_ ? outer_->call_->site : site);
    call_->is_whole = extent == Extent::whole;
    call_->cause = std::move(cause);
    const Scoped<Observation*> within(innermost_observation, this);
    if (checks_for_nan()) watch_ = std::make_unique<NanWatch>(*call_, inputs);
  }
  std::vector<Shape> shapes;
  for (const Array* x : inputs) {
    if (x != nullptr && settings.shapes) shapes.push_back(x->shape());
    if (x != nullptr && device_.is_cpu()) device_ = x->device();
  }
  event_ = timeline::begin(timeline::Kind::operation, name, std::move(shapes), settings.stacks ? site : nullptr);
  innermost_observation = this;
}

Observation::~Observation() {
  timeline::end(event_, is_idle_);
  innermost_observation = outer_;
}

void Observation::finish(std::span<const Array> outputs) {
  for (const Array& y : outputs)
    if (y.buffer && device_.is_cpu()) device_ = y.device();
  if (!is_idle_) charge_wait_for(device_);
  if (watch_) watch_->finish(outputs);
}

Observation* Observation::innermost() noexcept { return innermost_observation; }

void Observation::let_go_of(const Array& x) {
  set_nan_source(x, nullptr);
  for (const Observation* open = innermost_observation; open != nullptr; open = open->outer_)
    if (open->watch_) open->watch_->let_go_of(x);
}

void charge_wait_for(Device device) {
  if (device.is_cpu() || device.is_meta() || !timeline::settings().waits_for_devices) return;
  const double before = timeline::now();
  backend_for(device, 0).wait_for_all_streams();
  timeline::note_device_time(timeline::now() - before);
}

}  // namespace plait::fusion
