import struct
from pathlib import Path

from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base

import kdenoise

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
OWNER = "© Zoë".encode()
NOTE = b"A maker's note, which holds offsets"


def run(source, target, **options):
    outcome = kdenoise.denoise_files(source, target, **options)
    assert not outcome.failed, outcome.failed
    return target


def failure(source, target, **options):
    [message] = kdenoise.denoise_files(source, target, **options).failed.values()
    assert [path.name for path in Path().iterdir()] == [source]
    return message


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Model: "X100", Base.Orientation: orientation, Base.Copyright: OWNER})
    exif[IFD.Exif] = {Base.ISOSpeedRatings: 6400, Base.MakerNote: NOTE}
    exif[IFD.GPSInfo] = {1: "N"}
    return exif.tobytes()


def xmp_with(attributes="", elements=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        'xmlns:tiff="t" xmlns:dc="d" xmlns:hdrgm="h" xmlns:Container="c" xmlns:Item="i" '
        f"{attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body
