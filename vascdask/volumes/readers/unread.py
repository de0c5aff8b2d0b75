"""What to say of an image in a format that is not read."""

_FIJI = "open it in Fiji and save it as TIFF"
_BIO_FORMATS = f"convert it to OME-Zarr with bioformats2raw, or {_FIJI}"
_ITK = "open it in 3D Slicer or ITK-SNAP and save it as NIfTI"

# The endings, what they are, and what to do.
_FORMATS = (
    (".oib .oif .oir .vsi", "an Olympus image", _BIO_FORMATS),
    (".lof .xlef .xlif .lei", "a Leica image", f"save it from LAS X as LIF, or {_BIO_FORMATS}"),
    (".zvi", "a Zeiss AxioVision image", _BIO_FORMATS),
    (".txm .txrm", "a Zeiss Xradia image", "export it from the scanner's software as TIFF slices"),
    (".nd .stk", "a MetaMorph image", _BIO_FORMATS),
    (".sld .sldy", "a SlideBook image", _BIO_FORMATS),
    (".dv .r3d", "a DeltaVision image", _BIO_FORMATS),
    (".ics .ids", "an Image Cytometry Standard image", _BIO_FORMATS),
    (".mrc .rec", "an MRC volume", _BIO_FORMATS),
    (".am", "an Amira volume", _BIO_FORMATS),
    (".aim .isq", "a Scanco volume", "export it from the scanner's software as DICOM or TIFF slices"),
    (".klb", "a Keller Lab block file", _FIJI),
    (".v3draw .v3dpbd", "a Vaa3D volume", "open it in Vaa3D and save it as TIFF"),
    (".hdr .img .img.gz", "one of an Analyze or NIfTI pair", _ITK),
    (".mnc .mgh .mgz .gipl .vti", "a volume of MINC, FreeSurfer, GIPL or VTK", _ITK),
    (".mat", "a MATLAB file", "save the array from MATLAB with niftiwrite or h5write"),
    (".raw .bin .vol", "bare voxels", f"name its .mhd or .nhdr header if it has one; otherwise {_FIJI}"),
    (".jpg .jpeg .jp2 .gif .webp", "a JPEG, GIF or WebP picture", "import the slices into Fiji and save them as TIFF"),
    (".png .bmp", "one picture", "name a folder of numbered slices"),
    (".avi .mp4 .mov", "a video", _FIJI),
    (".zip .tar .gz .tgz .7z", "an archive", "unpack it first"),
)


def explain_unread(file_name: str) -> str | None:
    """The end of a sentence that starts with the file's name, if its format is known."""
    for endings, kind, remedy in _FORMATS:
        if file_name.lower().endswith(tuple(endings.split())):
            return f"is {kind}, which vascdask does not read; {remedy}"
    return None
