"""The kernels that sort, reorder and sample edges."""
