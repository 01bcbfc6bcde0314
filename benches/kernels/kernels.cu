/* The routines of kernels.c as CUDA kernels, for nvcc: nvcc -arch=sm_90 -w -ptx kernels.cu */
#define static static __device__
#define void extern "C" __global__ void
#define restrict __restrict__
#define __builtin_rotateright32(x, n) __funnelshift_r(x, x, n)
#define __builtin_copysign(x, sign) copysign(double(x), sign)
#define __builtin_isinf isinf
#define __builtin_isnan isnan
#include "kernels.c"
