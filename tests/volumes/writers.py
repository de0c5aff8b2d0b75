"""Small writers of the microscope makers' formats and of DICOM. Each takes 16-bit voxels as z, channel, y, x."""

import struct

import numpy as np
import tifffile

SIZE_UM = (2, 0.25, 0.25)
CHANNELS = ("CD31", "SMA")


def write_czi(path, voxels, first_z=0, scene_count=1):
    """Each plane is two tiles side by side. Each further scene lies elsewhere, and is brighter by one."""
    from pylibCZIrw import czi

    half = voxels.shape[-1] // 2
    with czi.create_czi(str(path)) as file:
        for scene, z, channel in np.ndindex(scene_count, *voxels.shape[:2]):
            for left, tile in zip((0, half), np.split(voxels[z, channel] + scene, [half], axis=1), strict=True):
                corner = (left + 10_000 * scene - 7, 5)
                file.write(np.ascontiguousarray(tile), corner, {"Z": first_z + z, "C": channel}, scene=scene)
        z, y, x = np.multiply(SIZE_UM, 1e-6)
        file.write_metadata("", dict(zip(range(voxels.shape[1]), CHANNELS, strict=False)), x, y, z)


def write_lif(path, voxels, tile_count=1):
    """Each further tile is brighter by one. The stack is taken downwards."""
    depth, channel_count, rows, columns = voxels.shape
    plane, size = 2 * rows * columns, voxels.nbytes
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" NameOfMeasuredQuantity="" Min="0" Max="1"'
        f' Unit="" LUTName="{CHANNELS[c]}" IsLUTInverted="0" BytesInc="{c * plane}" BitInc="0"/>'
        for c in range(channel_count)
    )
    axes = [(1, columns, SIZE_UM[2], 2), (2, rows, SIZE_UM[1], 2 * columns), (3, depth, -SIZE_UM[0], size // depth)]
    dimensions = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{count}" Origin="0" Unit="m"'
        f' Length="{step * (count - 1)}e-6" BytesInc="{stride}" BitInc="0"/>'
        for number, count, step, stride in [*axes, (10, tile_count, 0, size)]
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Children><Element Name="scan"><Data><Image>'
        f"<ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription>"
        f'</Image></Data><Memory Size="{size * tile_count}" MemoryBlockID="M"/></Element></Children></Element>'
        "</LMSDataContainerHeader>"
    )
    with open(path, "wb") as file:
        file.write(struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le"))
        file.write(struct.pack("<IIBQBI", 0x70, 16, 0x2A, size * tile_count, 0x2A, 1) + "M".encode("utf-16-le"))
        file.writelines((planes + tile).tobytes() for tile in range(tile_count) for planes in voxels)


def write_lsm(path, voxels, compression=None):
    """Each page is followed by its thumbnail."""
    depth, channel_count, rows, columns = voxels.shape
    metres = np.multiply(SIZE_UM[::-1], 1e-6)
    header = struct.pack("<I9i6dH", 67127628, 90, columns, rows, depth, channel_count, 1, 2, 4, 4, *metres, 0, 0, 0, 0)
    options = {"photometric": "minisblack", "planarconfig": "separate" if channel_count > 1 else None}
    options |= {"metadata": None, "compression": compression, "rowsperstrip": rows}
    with tifffile.TiffWriter(path) as file:
        for z, planes in enumerate(voxels):
            file.write(planes.squeeze(), extratags=[(34412, "B", len(header), header)] * (z == 0), **options)
            file.write(np.zeros((3, 4, 4), np.uint8), photometric="rgb", subfiletype=1, metadata=None)
    if channel_count == 2:  # Zeiss stores two bit depths elsewhere, although they would fit in their tag
        tag, data = struct.pack("<HHI", 258, 3, 2), path.read_bytes()
        depths = struct.pack("<HH", 16, 16)
        path.write_bytes(data.replace(tag + depths, tag + struct.pack("<I", len(data))) + depths)


def write_nd2(path, voxels, planned_depth=None, is_calibrated=True):
    depth, channel_count, rows, columns = voxels.shape
    attributes = {"uiWidth": columns, "uiWidthBytes": 2 * columns * channel_count, "uiHeight": rows}
    attributes |= {"uiComp": channel_count, "uiBpcInMemory": 16, "uiBpcSignificant": 16, "uiSequenceCount": depth}
    dyes = [{"sDescription": name, "pFluorescentProbe": {"m_sName": name}} for name in CHANNELS[:channel_count]]
    planes = {"uiCount": channel_count, "sPlane": {f"a{c}": dye for c, dye in enumerate(dyes)}}
    picture = {"bCalibrated": is_calibrated, "dCalibration": SIZE_UM[1], "sPicturePlanes": planes}
    loop = {"eType": 4, "uLoopPars": {"uiCount": planned_depth or depth, "dZStep": float(SIZE_UM[0])}}
    index, end = [], b"ND2 CHUNK MAP SIGNATURE 0000001!"

    def write_chunk(name, data, name_length=0):
        index.append(name + struct.pack("<QQ", file.tell(), len(data)))
        name = name.ljust(name_length, b"\0")
        file.writelines([struct.pack("<IIQ", 0x0ABECEDA, len(name), len(data)), name, data])

    with open(path, "wb") as file:
        write_chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"))
        write_chunk(b"ImageAttributesLV!", _nd2_item("SLxImageAttributes", attributes))
        write_chunk(b"ImageMetadataSeqLV|0!", _nd2_item("SLxPictureMetadata", picture))
        write_chunk(b"ImageMetadataLV!", _nd2_item("SLxExperiment", loop))
        for z, frame in enumerate(voxels):
            write_chunk(b"ImageDataSeq|%d!" % z, bytes(8) + np.moveaxis(frame, 0, -1).tobytes(), 4072)
        write_chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", b"".join(index[1:]) + end + struct.pack("<Q", file.tell()))


def _nd2_item(name, value):
    code = {bool: 1, int: 2, float: 6, str: 8, dict: 11}[type(value)]
    head = struct.pack("<BB", code, len(name) + 1) + f"{name}\0".encode("utf-16-le")
    if isinstance(value, dict):
        items = b"".join(map(_nd2_item, value, value.values()))
        return head + struct.pack("<IQ", len(value), len(head) + 12 + len(items)) + items + bytes(8 * len(value))
    if isinstance(value, str):
        return head + f"{value}\0".encode("utf-16-le")
    return head + struct.pack({1: "<?", 2: "<i", 6: "<d"}[code], value)


def dicom_of(pixels, **tags):
    """A CT image of one plane or of many."""
    import pydicom

    data = pydicom.Dataset()
    data.SOPClassUID, data.SeriesInstanceUID = pydicom.uid.CTImageStorage, "1.2.3"
    data.set_pixel_data(np.asarray(pixels), "MONOCHROME2", 16)
    data.update(tags)
    return data


def write_dicom(folder, voxels):
    """Each channel is a series."""
    folder.mkdir()
    z_mm, *spacing = np.divide(SIZE_UM, 1000).tolist()
    for z, channel in np.ndindex(voxels.shape[:2]):
        placed = {"ImagePositionPatient": [0, 0, round(z * z_mm, 6)], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
        series = {"SeriesNumber": channel, "SeriesDescription": CHANNELS[channel]}
        data = dicom_of(voxels[z, channel], PixelSpacing=spacing, **placed, **series)
        data.save_as(folder / f"IM{channel}_{z}", enforce_file_format=True)
