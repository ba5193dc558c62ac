"""imagecodecs as a decoding plugin of pydicom.

pydicom's own plugins for lossless and 12-bit JPEG need GDCM, which lacks the latter, or a library
under the GPL. imagecodecs has them all, and releases the GIL.
"""

from typing import Any

import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

NAME = "gpwarp"
_RLE_HEADER = 64  # bytes
SYNTAXES = (  # Baseline JPEG is left to pydicom's plugin for Pillow.
    *(uid.RLELossless, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1),
    *(uid.JPEGLSLossless, uid.JPEGLSNearLossless, uid.JPEG2000Lossless, uid.JPEG2000),
    *(uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K),
)


def is_available(syntax: str) -> bool:
    """pydicom calls this to ask whether the plugin decodes a transfer syntax."""
    return syntax in SYNTAXES


def decode_frame(data: bytes, runner: DecodeRunner) -> bytes:
    """One frame's samples. JPEG 2000 undoes its own colour transform; pydicom undoes the rest."""
    import imagecodecs

    syntax = runner.transfer_syntax
    if syntax == uid.RLELossless:
        _check_segments(data, runner.samples_per_pixel * runner.pixel_dtype.itemsize)
        runner.set_option("planar_configuration", 1)
        samples = np.frombuffer(imagecodecs.dicomrle_decode(data, runner.pixel_dtype), np.uint8)
        if runner.bits_allocated == 1:
            samples = np.unpackbits(samples, count=runner.rows * runner.columns, bitorder="little")
        return samples.tobytes()
    # A code stream states its own size. A decoder refuses one that does not fit in this buffer.
    sample_count = runner.rows * runner.columns * runner.samples_per_pixel
    buffer: Any = bytearray(sample_count * max(runner.pixel_dtype.itemsize, 2))
    if syntax in uid.JPEG2000TransferSyntaxes:
        samples = imagecodecs.jpeg2k_decode(data, out=buffer)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    elif syntax in uid.JPEGLSTransferSyntaxes:
        samples = imagecodecs.jpegls_decode(data, out=buffer)
        sign_bit = min(runner.get_option("jls_precision"), runner.bits_stored)
        runner.set_option("jls_precision", sign_bit)  # Some encoders state the bits allocated.
    else:
        # With the same colour space on both sides, the samples stay as they are stored.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        samples = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space, out=buffer)
    runner.set_option("planar_configuration", int(samples.shape[0] != runner.rows))
    return np.asarray(samples).astype(runner.pixel_dtype, copy=False).tobytes()


def _check_segments(data: bytes, expected: int) -> None:
    """Check the offsets in an RLE header (PS3.5 G.5), which imagecodecs follows unchecked."""
    count, *offsets = np.frombuffer(data, "<u4", _RLE_HEADER // 4).tolist()
    bounds = [_RLE_HEADER - 1, *offsets[:count], len(data)]
    if count != expected or count > len(offsets) or np.diff(bounds).min() <= 0:
        raise ValueError("the header of an RLE frame does not describe its segments")


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin(NAME, (__name__, "decode_frame"))
