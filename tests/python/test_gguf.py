"""GGUF files beside the gguf package's; float8 and shards beside the safetensors package's."""

import json
import resource
import struct

import gguf
import numpy as np
import pytest
from checks import assert_same

import plait

Type = gguf.GGMLQuantizationType
BLOCKS = ["Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with plait.DeviceScope("cpu"):
        yield


def written(tensors, path="m.gguf", describe=lambda writer: None, **options):
    """Each is an array, or the bytes of blocks and their type."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    describe(writer)
    for name, x in tensors.items():
        data, kind = x if isinstance(x, tuple) else (x, None)
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def random_blocks(kind, rows, blocks=2):
    size = gguf.GGML_QUANT_SIZES[kind][1]
    return np.random.default_rng(0).integers(0, 256, (rows, blocks * size), np.uint8), kind


@pytest.mark.parametrize("name", BLOCKS)
def test_any_bytes_unpack_bit_for_bit_and_are_saved_as_they_were(name):
    # Enough for more than one piece.
    data, kind = random_blocks(Type[name], 1 + 2**21 // gguf.GGML_QUANT_SIZES[Type[name]][1])
    q = plait.load(written({"w": (data, kind)}), "w")
    with np.errstate(all="ignore"):
        expected = gguf.dequantize(data, kind)
    assert (q.format, q.shape) == (name.lower(), expected.shape)
    assert q.nbytes <= 1.03 * data.nbytes
    values, is_number = np.asarray(q), ~np.isnan(expected)
    assert np.array_equal(np.isnan(values), ~is_number)
    assert np.array_equal(values.view(np.uint32)[is_number], expected.view(np.uint32)[is_number])
    plait.save("copy.gguf", {"w": q})
    assert np.array_equal(gguf.GGUFReader("copy.gguf").tensors[0].data, data)


def test_plain_tensors_go_both_ways():
    x = np.arange(24).reshape(2, 3, 4)
    tensors = {
        name: x.astype(name) for name in ["float16", "float32", "float64", "int8", "int32", "int64"]
    }
    halves = gguf.quantize(x.astype(np.float32), Type.BF16), Type.BF16
    loaded = plait.load(written(tensors | {"bfloat16": halves}))
    plait.save("copy.gguf", loaded)
    for name, tensor in loaded.items():
        assert tensor.dtype == name
        assert_same(tensor.astype("int64"), x)
    for stored in gguf.GGUFReader("copy.gguf").tensors:
        assert np.array_equal(stored.data, tensors.get(stored.name, halves[0]))
    plait.save("one.gguf", plait.asarray(2.5))
    assert plait.load("one.gguf") == 2.5


def describe_fully(writer):
    for kind in [
        "uint8",
        "int8",
        "uint16",
        "int16",
        "uint32",
        "int32",
        "uint64",
        "int64",
        "float32",
        "float64",
    ]:
        getattr(writer, f"add_{kind}")(kind, 7)
    writer.add_bool("bool", True)
    writer.add_string("text", "naïve\n")
    writer.add_array("words", ["a", "", "é"])
    writer.add_array("bytes", [b"\xff".decode("latin-1")])
    writer.add_array("kinds", [1, -2])
    writer.add_array("scores", [0.5, -1.0])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_custom_alignment(64)


def test_metadata_keeps_its_types():
    file = plait.TensorFile(written({"w": np.ones(3, np.float32)}, describe=describe_fully))
    about = file.metadata
    assert about["general.architecture"] == "llama" and about["text"] == "naïve\n"
    assert [about[key] for key in ("uint32", "float32", "bool", "uint64")] == [7, 7.0, True, 7]
    assert type(about["uint32"]) is int and about["int16"].dtype == plait.int16
    assert [about[key] for key in ("words", "kinds", "nested")] == [
        ["a", "", "é"],
        [1, -2],
        [[1, 2], [3]],
    ]

    plait.save("copy.gguf", file.load_all(), metadata=about)
    fields = [gguf.GGUFReader(path).fields for path in ("m.gguf", "copy.gguf")]
    assert fields[0].keys() == fields[1].keys()
    for key, field in fields[0].items():
        assert [bytes(part) for part in field.parts] == [
            bytes(part) for part in fields[1][key].parts
        ]

    given = {"raw": ["\udcff"], "low": -1, "large": 2**40, "huge": 1e300, "none": []}
    plait.save("given.gguf", {}, metadata=given)
    assert plait.TensorFile("given.gguf").metadata == given


def test_an_unknown_type_keeps_no_other_tensor_from_loading():
    path = written({"odd": random_blocks(Type.Q2_K, 2), "w": random_blocks(Type.Q8_0, 2)})
    file = plait.TensorFile(path, dtype="float16")
    assert [(e.dtype, e.shape, e.format) for e in file.entries] == [
        (None, (2, 512), ""),
        (plait.float32, (2, 64), "q8_0"),
    ]
    assert file.load("w").dtype == plait.float16
    with pytest.raises(ValueError, match="'odd' in m.gguf has the type Q2_K"):
        file.load("odd")
    with pytest.raises(TypeError, match="is of q8_0, which unpacks to a real floating dtype"):
        plait.load(path, "w", dtype="int8")


def test_a_model_in_parts_loads_from_the_first():
    tensors = {name: np.full(2, i, np.float32) for i, name in enumerate("abc")}
    written(tensors, split_max_tensors=2)
    file = plait.TensorFile("m-00001-of-00002.gguf")
    assert {name: x.tolist() for name, x in file.load_all().items()} == {
        "a": [0, 0],
        "b": [1, 1],
        "c": [2, 2],
    }
    plait.save("whole.gguf", file.load_all(), metadata=file.metadata)
    with pytest.raises(ValueError, match="load the first, whose name must end in -00001-of-00002"):
        plait.load("m-00002-of-00002.gguf")


def header(tensors=(), keys=(), version=3, counts=None):
    parts = [b"GGUF", struct.pack("<IQQ", version, *(counts or (len(tensors), len(keys))))]
    parts += [struct.pack("<Q", len(key)) + key + value for key, value in keys]
    for name, shape, kind, offset in tensors:
        parts.append(struct.pack(f"<Q{len(name)}sI", len(name), name, len(shape)))
        parts.append(struct.pack(f"<{len(shape)}QIQ", *shape, kind, offset))
    return b"".join(parts) + bytes(256)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (header(version=1), "version 1"),
        (header(version=3 << 24), "big-endian"),
        (header(counts=(2**60, 0)), "claims 1152921504606846976 tensors"),
        (header(keys=[(b"k", struct.pack("<IQ", 8, 2**63))]), "bytes of text"),
        (header(keys=[(b"k", struct.pack("<IIQ", 9, 6, 2**62))]), "numbers"),
        (header(keys=[(b"k", struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 20)]), "levels"),
        (header(keys=[(b"k", struct.pack("<I", 13))]), "unknown type 13"),
        (header(keys=[(b"k", struct.pack("<IB", 0, 1))] * 2), "'k' twice"),
        (header(keys=[(b"general.alignment", struct.pack("<II", 4, 0))]), "no power of two"),
        (header([(b"w", [2**40], 0, 0)]), "ends before the tensor 'w' does"),
        (header([(b"w", [1], 0, 2**64 - 2)]), "ends before the tensor 'w' does"),
        (header([(b"w", [2**40, 2**40], 0, 0)]), "'w' in x.gguf is inconsistent"),
        (header([(b"w", [2**63], 0, 0)]), "'w' in x.gguf is inconsistent"),
        (header([(b"w", [1] * 5, 0, 0)]), "5 axes"),
        (header([(b"w", [33], 2, 0)]), "not of whole blocks of Q4_0"),
        (header([(b"a", [16], 0, 0), (b"b", [16], 0, 32)]), "same bytes to 'a' and 'b'"),
        (header([(b"a", [1], 0, 0), (b"a", [1], 0, 32)]), "two tensors named 'a'"),
        (b"<html>Not found</html>", "does not begin as a GGUF file does"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused(contents, message, tmp_path):
    (tmp_path / "x.gguf").write_bytes(contents)
    with pytest.raises(ValueError, match=message):
        plait.TensorFile("x.gguf")


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    whole = (
        tmp_path / written({"w": np.ones(16, np.float32)}, describe=describe_fully)
    ).read_bytes()
    for size in range(len(whole)):
        (tmp_path / "cut.gguf").write_bytes(whole[:size])
        with pytest.raises(ValueError, match="cut.gguf"):
            plait.TensorFile("cut.gguf")


@pytest.mark.parametrize(
    ("tensors", "metadata", "message"),
    [
        ({"w": [True]}, {}, "GGUF has no bool"),
        ({"w": np.ones((1,) * 5)}, {}, "allows 4 axes"),
        ({"w" * 64: [1.0]}, {}, "up to 63 bytes"),
        ({}, {"k": ["a", 1]}, "several types"),
        ({}, {"k": 1j}, "has no complex"),
        ({}, {"general.alignment": 24}, "power of two"),
    ],
)
def test_what_gguf_cannot_hold_is_refused(tensors, metadata, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        plait.save("x.gguf", tensors, metadata=metadata)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("extension", ["npz", "safetensors", "json"])
def test_other_formats_get_the_values(extension):
    q = plait.quantize(np.linspace(-1, 1, 64, dtype=np.float32), "q5_1")
    plait.save(f"w.{extension}", {"w": q})
    assert_same(plait.load(f"w.{extension}", "w"), np.asarray(q))


def test_float8_goes_both_ways_with_safetensors():
    torch = pytest.importorskip("torch")
    from safetensors.torch import load_file, save_file

    x = torch.linspace(-3, 3, 12).reshape(3, 4)
    theirs = {"a": x.to(torch.float8_e4m3fn), "b": x.to(torch.float8_e5m2), "c": x}
    save_file(theirs, "w.safetensors")
    ours = plait.load("w.safetensors")
    assert (ours["a"].format, ours["b"].format, ours["a"].nbytes) == ("f8_e4m3", "f8_e5m2", 12)
    assert_same(ours["a"] * 2, theirs["a"].float().numpy() * 2)
    plait.save("copy.safetensors", ours)
    for name, tensor in load_file("copy.safetensors").items():
        assert tensor.dtype == theirs[name].dtype and tensor.float().equal(theirs[name].float())


INDEX = "model.safetensors.index.json"


def model_of(value, sizes=(100, 100, 600, 50)):
    return {f"w{i}": plait.full(size, value, "float32") for i, size in enumerate(sizes)}


def test_shards_are_as_other_libraries_read_them(tmp_path):
    from safetensors.numpy import load_file

    plait.save(INDEX, model_of(1), shard_bytes=800, metadata={"format": "pt"})
    index = json.loads((tmp_path / INDEX).read_text())
    assert index["metadata"] == {"total_size": 3400}
    names = [f"model-0000{i}-of-00003.safetensors" for i in (1, 1, 2, 3)]
    assert list(index["weight_map"].values()) == names
    assert load_file(names[0]).keys() == {"w0", "w1"}
    assert plait.TensorFile(INDEX).metadata["format"] == "pt"
    with pytest.raises(ValueError, match="for shards, end its name in"):
        plait.save("model.safetensors", model_of(1), shard_bytes=800)


def test_a_sharded_model_is_replaced_whole_or_not_at_all(tmp_path):
    (tmp_path / "model-notes.safetensors").write_text("not a shard")
    plait.save(INDEX, model_of(1), shard_bytes=800)
    before = set(tmp_path.iterdir())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            plait.save(INDEX, model_of(2), shard_bytes=800)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert set(tmp_path.iterdir()) == before
    assert all((x == 1).all() for x in plait.load(INDEX).values())

    plait.save(INDEX, model_of(3), shard_bytes=800)
    assert all((x == 3).all() for x in plait.load(INDEX).values())
    assert set(tmp_path.iterdir()) & before == {
        tmp_path / INDEX,
        tmp_path / "model-notes.safetensors",
    }
    assert len(list(tmp_path.iterdir())) == len(before)
