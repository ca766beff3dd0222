// A libcuda that is too old, or is the toolkit's stub.
int cuDriverGetVersion(int *version) {
    *version = VERSION;
    return STATUS;
}
