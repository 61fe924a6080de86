#include "peers.h"

#ifndef KIRSCH_HAS_ONEDNN

bench::Peer bench::load_onednn() { return {"onednn"}; }

#else

#include <dlfcn.h>
#include <fmt/core.h>

#include <dnnl.hpp>

#include "machine.h"

namespace bench {
namespace {

using Tag = dnnl::memory::format_tag;

dnnl::memory::desc describe_f32(const dnnl::memory::dims& sizes, Tag tag) {
  return {sizes, dnnl::memory::data_type::f32, tag};
}

// The caller owns the scratchpad, so that a call allocates nothing.
dnnl::primitive_attr with_own_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

Contender bind_primitive(const dnnl::primitive_desc& plan, const Problem& problem,
                         const dnnl::memory& weights) {
  const dnnl::engine engine = plan.get_engine();
  const std::array memories{dnnl::memory(plan.src_desc(0), engine, problem.left.data()), weights,
                            dnnl::memory(plan.dst_desc(0), engine, problem.output.data()),
                            dnnl::memory(plan.scratchpad_desc(), engine)};
  const std::array<dnnl_exec_arg_t, 4> arguments{{{DNNL_ARG_SRC, memories[0].get()},
                                                  {DNNL_ARG_WEIGHTS, memories[1].get()},
                                                  {DNNL_ARG_DST, memories[2].get()},
                                                  {DNNL_ARG_SCRATCHPAD, memories[3].get()}}};
  // The C call, since the C++ one copies a map each time.
  return make_contender(
      "onednn", Side::Peer,
      [engine, memories, arguments, primitive = dnnl::primitive(plan), stream = dnnl::stream(engine)] {
        dnnl_primitive_execute(primitive.get(), stream.get(), arguments.size(), arguments.data());
      });
}

Contender enter_primitive(const dnnl::engine& engine, const Problem& problem, const Matmul& p) {
  const dnnl::matmul::primitive_desc plan(engine, describe_f32({p.m, p.k}, Tag::ab),
                                          describe_f32({p.k, p.n}, Tag::ab),
                                          describe_f32({p.m, p.n}, Tag::ab), with_own_scratchpad());
  return bind_primitive(plan, problem, dnnl::memory(plan.weights_desc(), engine, problem.right.data()));
}

// oneDNN chooses the weights' layout, and they are reordered into it here, outside the timing.
Contender enter_primitive(const dnnl::engine& engine, const Problem& problem, const Conv& p) {
  dnnl::memory::dims sizes{p.filters / p.groups, p.channels / p.groups, p.kernel, p.kernel};
  if (p.groups > 1) sizes.insert(sizes.begin(), p.groups);
  const dnnl::convolution_forward::primitive_desc plan(
      engine, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
      describe_f32({1, p.channels, p.size, p.size}, Tag::nhwc), describe_f32(sizes, Tag::any),
      describe_f32({1, p.filters, p.output_size(), p.output_size()}, Tag::nhwc), {p.stride, p.stride},
      {p.pad, p.pad}, {p.pad, p.pad}, with_own_scratchpad());
  dnnl::memory given(describe_f32(sizes, p.groups > 1 ? Tag::hwigo : Tag::hwio), engine,
                     problem.right.data());
  dnnl::memory reordered(plan.weights_desc(), engine);
  dnnl::stream stream(engine);
  dnnl::reorder(given, reordered).execute(stream, given, reordered);
  stream.wait();
  return bind_primitive(plan, problem, reordered);
}

}  // namespace

Peer load_onednn() {
  if (held_to_avx2()) dnnl::set_max_cpu_isa(dnnl::cpu_isa::avx2);
  auto* set_threads = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
  if (set_threads == nullptr)
    throw std::runtime_error("oneDNN is not an OpenMP build, so its threads cannot be set");
  const dnnl::version_t* version = dnnl::version();
  return {"onednn", fmt::format("{}.{}.{}", version->major, version->minor, version->patch),
          [set_threads, engine = dnnl::engine(dnnl::engine::kind::cpu, 0)](
              const Problem& problem) -> std::vector<Contender> {
            if (problem.precision != Precision::F32) return {};  // It has f64 on GPUs only.
            set_threads(problem.threads);
            return {std::visit([&](const auto& p) { return enter_primitive(engine, problem, p); },
                               problem.shape)};
          }};
}

}  // namespace bench

#endif
