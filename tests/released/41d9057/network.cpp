// A two-layer network in the style of Caffe, on the device that POLYDEV_DEVICE selects. It checks
// the device's forward pass against the CPU's.
//
//   c++ network.cpp $(pkg-config --cflags --libs polydev) -o network

#include <algorithm>
#include <cstdio>
#include <polydev_caffe.hpp>  // In place of caffe/syncedmem.hpp.

namespace caffe {

// Nothing in this class knows polydev.
class Blob {
 public:
  explicit Blob(size_t count) : data_(count * sizeof(float)) {}
  size_t count() const { return data_.size() / sizeof(float); }
  const float* cpu_data() { return static_cast<const float*>(data_.cpu_data()); }
  const float* gpu_data() { return static_cast<const float*>(data_.gpu_data()); }
  float* mutable_cpu_data() { return static_cast<float*>(data_.mutable_cpu_data()); }
  float* mutable_gpu_data() { return static_cast<float*>(data_.mutable_gpu_data()); }

 private:
  SyncedMemory data_;
};

// Multiples of 1/4, whose sums are exact, so that every device gives the same digits.
void Fill(Blob& blob, size_t seed) {
  float* data = blob.mutable_cpu_data();
  for (size_t i = 0; i < blob.count(); ++i) data[i] = float((i * i + seed * i) % 11) / 4 - 1;
}

void Dense(const float* x, const float* w, const float* b, float* y, size_t in, size_t out) {
  for (size_t o = 0; o < out; ++o) {
    float sum = b[o];
    for (size_t i = 0; i < in; ++i) sum += w[o * in + i] * x[i];
    y[o] = std::max(sum, 0.0f);
  }
}

const char* const kDense = R"(
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> w: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= arrayLength(&y) { return; }
  let n = arrayLength(&x);
  var sum = b[id.x];
  for (var i = 0u; i < n; i++) { sum += w[id.x * n + i] * x[i]; }
  y[id.x] = max(sum, 0.0);
})";

// An inner product and a ReLU. The weights and then the biases share one blob.
class Layer {
 public:
  Layer(size_t in, size_t out) : in_(in), out_(out), parameters_(in * out + out) {
    Fill(parameters_, in);
  }

  void Forward_cpu(Blob& bottom, Blob& top) {
    const float* w = parameters_.cpu_data();
    for (size_t n = 0; n < bottom.count() / in_; ++n)
      Dense(bottom.cpu_data() + n * in_, w, w + in_ * out_, top.mutable_cpu_data() + n * out_, in_,
            out_);
  }

  // The part that is ported: a launch in place of <<<...>>>, with the same pointer arithmetic.
  void Forward_gpu(Blob& bottom, Blob& top) {
    using polydev::arg;
    static const polydev::Kernel dense("dense", kDense, [](const polydev::HostCall& call) {
      Dense(call.read<float>(0), call.read<float>(1), call.read<float>(2), call.write<float>(3),
            call.bytes(0) / sizeof(float), call.grid());
    });
    const float* x = bottom.gpu_data();
    const float* w = parameters_.gpu_data();
    float* y = top.mutable_gpu_data();
    for (size_t n = 0; n < bottom.count() / in_; ++n)
      polydev::caffe::context().launch(
          dense, out_,
          {arg(POLYDEV_READ, x + n * in_, in_), arg(POLYDEV_READ, w, in_ * out_),
           arg(POLYDEV_READ, w + in_ * out_, out_), arg(POLYDEV_OVERWRITE, y + n * out_, out_)});
  }

 private:
  size_t in_, out_;
  Blob parameters_;
};

}  // namespace caffe

int main() try {
  const size_t batch = 3;
  caffe::Layer first(20, 13), second(13, 4);
  caffe::Blob input(batch * 20), hidden(batch * 13), output(batch * 4), expected(batch * 4);
  for (size_t step = 1; step <= 2; ++step) {
    caffe::Fill(input, step);
    first.Forward_gpu(input, hidden);
    second.Forward_gpu(hidden, output);
    first.Forward_cpu(input, hidden);
    second.Forward_cpu(hidden, expected);

    const float* scores = output.cpu_data();
    for (size_t i = 0; i < output.count(); ++i) std::printf("%g ", scores[i]);
    bool same = std::equal(scores, scores + output.count(), expected.cpu_data());
    std::puts(same ? "as on the CPU" : "unlike the CPU");
    if (!same) return 1;
  }
} catch (const polydev::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
