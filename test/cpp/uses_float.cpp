// Must not build with gpsimd_add_operator.
int main(int count, char **) { return static_cast<int>(static_cast<float>(count) * 0.3f); }
