__kernel void prints(__global int *out) {
  printf("%d\n", *out);
  *out = 1;
}
