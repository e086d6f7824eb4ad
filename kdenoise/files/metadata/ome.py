"""OME-XML: the sizes that it declares, and the names of files that it holds."""

import math
import re
import uuid
from pathlib import Path, PurePosixPath
from xml.sax.saxutils import escape, unescape

from kdenoise.files.names import marked

_UUID = re.compile(rb"urn:uuid:[0-9a-fA-F-]{36}")
_OWN_UUID = re.compile(rb'(<(?:\w+:)?OME\s[^>]*?UUID=")([^"]*)')
_NAME = re.compile(rb'\b(FileName|MetadataFile)="([^"]*)"([^<>]*>[^<]*)')
_TYPE = re.compile(rb'\b((?:Pixel)?Type)="(?:u?int\d+|float|double|bit)"')


def is_ome(description: bytes) -> bool:
    return description.rstrip(b"\0 \r\n").endswith(b"OME>")


def declared_values(xml: str) -> int:
    """How many values the XML speaks of, at least."""
    images = re.findall(r"<(?:\w+:)?Pixels\s[^>]*", xml)
    sizes = (re.findall(r"""\sSize[XYZCT]\s*=\s*["'](\d+)""", image) for image in images)
    counts = re.findall(r"""\s(?:PlaneCount|NumPlanes|End)\s*=\s*["'](\d+)""", xml)
    return max([sum(math.prod(map(int, each)) for each in sizes), *map(int, counts)])


def spans_files(xml: str) -> bool:
    return len(set(re.findall(r'\sFileName="([^"]*)"', xml))) > 1


def with_type(xml: bytes, dtype: str) -> bytes:
    name = {"float32": "float", "float64": "double"}.get(dtype, dtype).encode()
    return re.sub(rb'\sSignificantBits="\d+"', b"", _TYPE.sub(rb'\1="%b"' % name, xml))


def renamed(xml: bytes, source: Path, target: Path) -> bytes:
    """The XML for `target`, naming the results of the other files of its set."""
    if source.resolve() == target.resolve():
        return xml
    own = _OWN_UUID.search(xml)
    companion = re.search(rb'MetadataFile="([^"/\\]*\.ome)"', xml)
    if own and companion and (path := source.with_name(_text(companion[1]))).is_file():
        # The companion names the originals and gets no result, so each file takes it in.
        xml = _OWN_UUID.sub(lambda found: found[1] + own[2], path.read_bytes(), 1)
    keeps_names = source.name == target.name

    def rename(found: re.Match[bytes]) -> bytes:
        old = PurePosixPath(_text(found[2]))
        if old.name == source.name or (own and own[2] and own[2] in found[3]):
            new = target.name
        else:
            new = str(old if keeps_names or not old.name else old.with_name(marked(old.name)))
        return b'%b="%b"%b' % (found[1], escape(new, {'"': "&quot;"}).encode(), found[3])

    # Each file of the set derives the same new identifiers.
    return _UUID.sub(
        lambda found: uuid.uuid5(uuid.NAMESPACE_URL, found[0].decode()).urn.encode(),
        _NAME.sub(rename, xml),
    )


def _text(attribute: bytes) -> str:
    return unescape(attribute.decode(errors="replace"), {"&quot;": '"', "&apos;": "'"})
