"""XMP as bytes: only statements that have become false are edited."""

import re

_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:\s*=\s*["']|>))\d""")
# Gain maps, motion photos and the overflow of a JPEG's XMP all lie outside the main image.
_CLAIMS = (
    rb"(?:G?Container:Directory|hdrgm:\w+|HDRGainMap:\w+|xmpNote:HasExtendedXMP"
    rb"|G?Camera:(?:MotionPhoto|MicroVideo)\w*)"
)
_AS_ELEMENT = re.compile(rb"<(%b)(?:\s[^<>]*)?(?:/>|(?<!/)>.*?(?:</\1>|\Z))" % _CLAIMS, re.DOTALL)
_AS_ATTRIBUTE = re.compile(rb"""\s%b\s*=\s*(?:"[^"]*"|'[^']*')""" % _CLAIMS)


def upright(xmp: bytes) -> bytes:
    return _ORIENTATION.sub(rb"\g<1>1", xmp)


def without_attachments(xmp: bytes) -> bytes:
    """XMP that lists nothing but the main image."""
    return _AS_ATTRIBUTE.sub(b"", _AS_ELEMENT.sub(b"", xmp))


def merged(xmp: bytes, extension: bytes) -> bytes:
    """One packet with the statements of both."""
    statements = extension.partition(b"<rdf:RDF")[2].partition(b">")[2].rpartition(b"</rdf:RDF>")[0]
    return xmp.replace(b"</rdf:RDF>", statements + b"</rdf:RDF>", 1)
