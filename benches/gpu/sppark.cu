// sppark's Montgomery product modulo the base prime of BN254, in the loop that `make gpu-bench` puts around the others.
#include <ff/alt_bn128.hpp>

extern "C" __global__ void mont(unsigned *memory) {
#ifdef __CUDA_ARCH__
    auto *own = reinterpret_cast<alt_bn128::fp_t *>(memory) + 2 * (blockIdx.x * blockDim.x + threadIdx.x);
    alt_bn128::fp_t x = own[0], y = own[1];
    constexpr int unrolled = UNROLLED;
#pragma unroll unrolled
    for (unsigned step = 0; step < STEPS; step++) {
        alt_bn128::fp_t z = x * y;
        x = y;
        y = z;
    }
    own[0] = y;
#endif
}
