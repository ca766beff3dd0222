# The PTX is committed (see make_ptx.py), so an install needs no CUDA compiler.
file(GLOB ptx CONFIGURE_DEPENDS *.ptx)
install(FILES ${ptx} DESTINATION hangdog_kernels)
