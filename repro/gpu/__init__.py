"""The only code that touches the CUDA, cuBLAS and NCCL bindings.

Call `libraries.load` before importing any other module here. Everything goes by raw pointers
through calls that release the GIL, that driver 535 has, and that load nothing behind our back.
Nothing is ever destroyed: a worker ends with `_exit`.
"""
