// Kernels from another compiler than Oblea's, so that the stand-in is not tested only against what
// it is there to test. test_simulator.py runs them.

#define KERNEL extern "C" __global__ void

__device__ int globalThread() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL add(const float *__restrict__ a, const float *__restrict__ b, float *sum, int count) {
  for (int i = globalThread(); i < count; i += gridDim.x * blockDim.x)
    sum[i] = a[i] + b[i];
}

KERNEL scaleVectors(float factor, float4 *values) {
  float4 v = values[globalThread()];
  values[globalThread()] = make_float4(v.w * factor, v.z * factor, v.y * factor, v.x * factor);
}

KERNEL matmul(const float *a, const float *b, float *c, int rows, int depth, int columns) {
  constexpr int tile = 16;
  __shared__ float left[tile][tile], right[tile][tile];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
  float sum = 0;
  for (int start = 0; start < depth; start += tile) {
    left[y][x] = row < rows && start + x < depth ? a[row * depth + start + x] : 0;
    right[y][x] = column < columns && start + y < depth ? b[(start + y) * columns + column] : 0;
    __syncthreads();
    for (int k = 0; k < tile; ++k)
      sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < rows && column < columns)
    c[row * columns + column] = sum;
}

__device__ double warpSum(double value) {
  for (int distance = 16; distance; distance /= 2)
    value += __shfl_down_sync(~0u, value, distance);
  return value;
}

KERNEL rowSums(const double *rows, int length, double *sums) {
  extern __shared__ double partial[];
  double sum = 0;
  for (int i = threadIdx.x; i < length; i += blockDim.x)
    sum += rows[blockIdx.x * length + i];
  sum = warpSum(sum);
  if (threadIdx.x % 32 == 0)
    partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32)
    return;
  sum = warpSum(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0);
  if (threadIdx.x == 0)
    sums[blockIdx.x] = sum;
}

KERNEL exchanges(int *out) {
  __shared__ int values[32];
  int lane = threadIdx.x, value = 100 + lane;
  out[lane] = __shfl_up_sync(~0u, value, 3, 8);
  out[32 + lane] = __shfl_down_sync(~0u, value, 3, 16);
  out[64 + lane] = __shfl_sync(~0u, value, lane * 3, 8);
  out[96 + lane] = __shfl_xor_sync(lane < 16 ? 0xffffu : 0xffff0000u, value, 5);
  out[128 + lane] = __ballot_sync(~0u, lane % 3 == 0);
  out[160 + lane] = __all_sync(~0u, lane < 31) + 2 * __any_sync(~0u, lane == 31);
  values[lane] = value;
  __syncwarp();
  out[192 + lane] = values[31 - lane];
}

// Lanes leave the loop at different times, and must all be back for the shuffle.
KERNEL collatz(int *steps, int *neighbors) {
  int count = 0;
  for (unsigned long long n = globalThread() + 1; n != 1; ++count) {
    if (count == 100)
      break;
    n = n % 2 ? 3 * n + 1 : n / 2;
  }
  steps[globalThread()] = count;
  neighbors[globalThread()] = __shfl_xor_sync(~0u, count, 1);
}

__constant__ short weights[5] = {-7, 300, 11, -2000, 5};
__device__ double offsets[3] = {0.5, -1.25, 1e100};

// The array is indexed by data, which puts it in local memory.
KERNEL sortAndLookUp(const signed char *rows, int length, double *out) {
  int own[24];
  for (int i = 0; i < length; ++i) {
    int value = rows[globalThread() * length + i], j = i;
    for (; j > 0 && own[j - 1] > value; --j)
      own[j] = own[j - 1];
    own[j] = value;
  }
  for (int i = 0; i < length; ++i)
    out[globalThread() * length + i] = own[i] * weights[i % 5] + offsets[i % 3];
}

KERNEL integers(const long long *as, const long long *bs, long long *results) {
  long long a = as[globalThread()], b = bs[globalThread()], *out = results + 12 * globalThread();
  *out++ = a / b;
  *out++ = a % b;
  *out++ = (unsigned long long)a / (unsigned long long)b;
  *out++ = a / 1000003;
  *out++ = (int)a % 7;
  *out++ = (long long)(int)a * (short)b;
  *out++ = a >> (b & 63);
  *out++ = __funnelshift_l((unsigned)a, (unsigned)a, (unsigned)b);
  *out++ = __popcll(a) + 100 * __clzll(b);
  *out++ = min((signed char)a, (signed char)b);
  *out++ = __mul64hi(a, b);
  *out++ = (((unsigned __int128)a << 64 | (unsigned long long)a) + (unsigned long long)b) >> 64;
}

KERNEL conversions(const double *values, double *results) {
  double x = values[globalThread()], *out = results + 8 * globalThread();
  *out++ = (float)x;
  *out++ = __double2float_rd(x);
  *out++ = __float2int_rz(x);
  *out++ = __float2uint_rn(x);
  *out++ = __double2ll_ru(x);
  *out++ = rint(x);
  *out++ = fminf(x, 1);
  *out++ = __saturatef(x);
}
