"""Cutting a convolution in time into units of work, each a tile of a frame's rows."""

from gcnkit.kernels.cpu.codegen.simd import BLOCK_ROWS
from gcnkit.kernels.launch import chunks

SUMMED_TILES = 8  # A chunk clears a weight gradient of its own, so it should add this many.


def even_tiles(rows: int, most: int) -> tuple[int, int]:
    """The rows of a tile, in whole blocks and about equal for all, and the number of tiles."""
    tile_rows = -(-rows // (-(-rows // most) * BLOCK_ROWS)) * BLOCK_ROWS
    return tile_rows, -(-rows // tile_rows)


def summing_chunks(units: int, tile_rows: int, size: int) -> list[int]:
    """The cuts for adding up a weight gradient of ``size`` numbers."""
    # A power of two of chunks shares out evenly among the usual numbers of threads.
    least = max(units >> max((units // SUMMED_TILES).bit_length() - 1, 1), 1)
    return chunks(units, tile_rows * size, partial_size=4 * size, least_rows=least)
