"""Files beside the programs that people make them with."""

import csv
import io
import json
import os
import zipfile
from pathlib import Path

import msgpack
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from checks import assert_same
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import plait

DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()  # noqa: SIM905
SHAPES = arrays.array_shapes(min_dims=0, min_side=0, max_side=4)
any_array = st.sampled_from(DTYPES).flatmap(lambda dtype: arrays.arrays(dtype, SHAPES))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with plait.DeviceScope("cpu"):
        yield tmp_path_factory.mktemp("files")


def assert_identical(found, wanted):
    found = np.asarray(found)
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    assert found.tobytes() == wanted.tobytes()


@given(any_array, st.sampled_from("<>"), st.sampled_from("CF"), st.integers(1, 3))
def test_npy_in_both_directions(folder, array, byte_order, axis_order, version):
    with open(folder / "x.npy", "wb") as file:
        stored = array.astype(array.dtype.newbyteorder(byte_order), order=axis_order)
        np.lib.format.write_array(file, stored, (version, 0))
    x = plait.load(folder / "x.npy")
    assert_identical(x, array)
    plait.save(folder / "x.npy", x)
    assert_identical(np.load(folder / "x.npy"), array)


@given(st.dictionaries(st.text("aé./ 0", max_size=5), any_array, max_size=3), st.booleans())
def test_npz_in_both_directions(folder, named, compress):
    (np.savez_compressed if compress else np.savez)(folder / "x.npz", **named)
    tensors = plait.load(folder / "x.npz")
    assert list(tensors) == list(named)
    plait.save(folder / "x.npz", tensors, compress=compress)
    with np.load(folder / "x.npz") as archive:
        assert set(archive) == set(named)
        for name, array in named.items():
            assert_identical(archive[name], array)


@given(any_array.filter(lambda array: array.dtype != "c16"))
def test_safetensors_in_both_directions(folder, array):
    path = folder / "x.safetensors"
    safetensors.numpy.save_file({"x": array, "odd": np.ones(1, "i1")}, path, {"from": "them"})
    assert plait.TensorFile(path).metadata == {"from": "them"}
    assert_identical(plait.load(path, "x"), array)
    plait.save(path, plait.load(path), metadata={"from": "us"})
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata() == {"from": "us"}
        assert_identical(file.get_tensor("x"), array)


def test_safetensors_reads_our_bfloat16(folder):
    plait.save(folder / "x.safetensors", plait.asarray([1.5, -2], dtype="bfloat16"))
    [(_, tensor)] = safetensors.deserialize((folder / "x.safetensors").read_bytes())
    assert (tensor["dtype"], bytes(tensor["data"])) == ("BF16", b"\xc0\x3f\x00\xc0")


@given(any_array.filter(lambda array: array.dtype.kind != "c"))
def test_json_and_messagepack_in_both_directions(folder, array):
    record = {"data": array.ravel().tolist(), "shape": array.shape, "dtype": array.dtype.name}
    for name, write, read in [
        ("x.json", lambda value: json.dumps(value).encode(), json.loads),
        ("x.msgpack", msgpack.packb, msgpack.unpackb),
    ]:
        (folder / name).write_bytes(write(record))
        x = plait.load(folder / name)
        assert_same(x, array)
        plait.save(folder / name, x)
        back = read((folder / name).read_bytes())
        values = np.array(back["data"], object).astype(back.get("dtype", "float32"))
        assert_same(x, values.reshape(back["shape"]))


@given(arrays.arrays("f8", arrays.array_shapes(min_dims=2, max_dims=2)), st.sampled_from(", ;\t"))
def test_tables_in_both_directions(folder, array, delimiter):
    names = [f"c{i}" for i in range(array.shape[1])]
    np.savetxt(folder / "x.txt", array, delimiter=delimiter, header=delimiter.join(names))
    assert_same(plait.load(folder / "x.txt", columns=names[::-1]), array[:, ::-1])
    plait.save(folder / "x.csv", array)
    assert_same(plait.asarray(array), np.loadtxt(folder / "x.csv", delimiter=",", ndmin=2))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("dialect", ["excel", "excel-tab", "unix"])
def test_a_spreadsheet_with_text_beside_its_numbers(folder, encoding, dialect):
    with open(folder / "X.CSV", "w", encoding=encoding, newline="") as file:
        rows = [["Café"], [], ["note", "€"], ['a,\n"b"', "1,234.5"], ["", ""], ["c", ""]]
        csv.writer(file, dialect).writerows(rows)
    found = plait.load(folder / "X.CSV", columns="€", encoding=encoding)
    assert_same(found, np.array([[1234.5], [np.nan]]))


def test_the_options_of_a_table(folder):
    (folder / "x.csv").write_text("0\n1:2\n1.234:?\n5\n")
    options = dict(delimiter=":", thousands=".", header=True, missing=["?"], ragged=True)
    file = plait.TensorFile(folder / "x.csv", skip_lines=range(1, 2), dtype="float32", **options)
    assert_same(file.load(), np.array([[1234, np.nan], [5, np.nan]], "f4"))
    assert (file.columns, file.has_names) == (["1", "2"], False)
    with pytest.raises(TypeError, match="numbers of lines"):
        plait.load(folder / "x.csv", skip_lines=1)
    with pytest.raises(ValueError, match="one ASCII character"):
        plait.load(folder / "x.csv", delimiter="::")


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1, 16777216], "f4"),
        ([0.1, -2e-30], "f4"),
        ([16777217, 1700000001], "i8"),
        ([2**64 - 1], "u8"),
        ([0.5, 16777217], "f8"),
        ([0.1, 0.123456789012], "f8"),
        ([1e-60, 1e300], "f8"),
    ],
)
def test_a_record_is_float32_only_if_that_keeps_its_digits(folder, data, dtype):
    for record in [{"data": data}, {"data": data, "shape": [len(data)], "requires_grad": False}]:
        (folder / "x.json").write_text(json.dumps(record))
        (folder / "x.msgpack").write_bytes(msgpack.packb(record))
        for name in ["x.json", "x.msgpack"]:
            assert_identical(plait.load(folder / name), np.array(data, dtype))
            assert_identical(plait.load(folder / name, dtype="float64"), np.array(data, "f8"))


def test_json_takes_an_encoding(folder):
    (folder / "x.json").write_text('{"größe": [1]}', "cp1252")
    assert list(plait.load(folder / "x.json", encoding="cp1252")) == ["größe"]
    with pytest.raises(ValueError, match="encoding="):
        plait.load(folder / "x.json")


@pytest.mark.parametrize("name", ["x.safetensors", "x.npz", "x.json", "x.msgpack", "lists.json"])
def test_a_floating_dtype_leaves_a_models_integers_alone(folder, name):
    model = {"w": np.array([0.1]), "ids": np.array([2049, 100_001]), "mask": np.array([True])}
    plait.save(folder / name, model)
    if name == "lists.json":
        (folder / name).write_text(json.dumps({key: x.tolist() for key, x in model.items()}))
    found = plait.load(folder / name, dtype="float16")
    for key, array in {**model, "w": model["w"].astype("f2")}.items():
        assert_identical(found[key], array)
    assert_identical(plait.load(folder / name, "ids", dtype="float32"), model["ids"].astype("f4"))
    with pytest.raises(ValueError, match="'ids' in .* holds 2049, which float16 cannot"):
        plait.load(folder / name, "ids", dtype="float16")


@pytest.mark.parametrize("stored", DTYPES[:-2])
@pytest.mark.parametrize("asked", DTYPES)
def test_a_dtype_may_round_a_float_and_changes_nothing_else(folder, stored, asked):
    edges = [
        sign * (2**bits + step)
        for bits in (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64)
        for step in (-1, 0, 1)
        for sign in (1, -1)
    ]
    for value in [*edges, 0.5, 1e-60, 1e300, np.inf, -np.inf, np.nan]:
        with np.errstate(all="ignore"):
            array = np.array([value]).astype(stored if abs(value) < 2**63 else "f8").astype(stored)
            cast = array.astype(asked)
        if array.dtype.kind == "f" and cast.dtype.kind in "fc":
            fits = np.isinf(cast) == np.isinf(array)
        else:
            fits = cast.item() == array.item()
        np.save(folder / "x.npy", array)
        if fits:
            assert_same(plait.load(folder / "x.npy", dtype=cast.dtype.name), cast)
        else:
            with pytest.raises(ValueError, match=f"which {cast.dtype.name} cannot"):
                plait.load(folder / "x.npy", dtype=cast.dtype.name)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.safetensors", "x.safetensors.index.json"])
@pytest.mark.parametrize("new", [np.arange(4), np.arange(5, 9, dtype="i4"), np.ones(1, "i1")])
def test_an_open_file_that_is_overwritten_is_refused(tmp_path, name, new):
    target, other = (tmp_path / (start + name.removesuffix(".index.json")) for start in ["", "y"])
    for path, array in [(target, np.arange(4, dtype="f4")), (other, new)]:
        plait.save(path, array if name == "x.npy" else {"a": array})
    (tmp_path / "x.safetensors.index.json").write_text('{"weight_map": {"a": "x.safetensors"}}')
    file, before = plait.TensorFile(tmp_path / name), target.stat()
    target.write_bytes(other.read_bytes())
    os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))  # As a coarse clock leaves it.
    with pytest.raises(ValueError, match="since it was opened"):
        file.load()


def test_a_write_far_into_an_open_file_is_noticed(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(100_000))
    os.utime(tmp_path / "x.npy", (0, 0))
    file = plait.TensorFile(tmp_path / "x.npy")
    with open(tmp_path / "x.npy", "r+b") as stream:
        stream.seek(-1, os.SEEK_END)
        stream.write(b"1")
    with pytest.raises(ValueError, match="has changed since it was opened"):
        file.load()


def test_requires_grad_is_saved_while_nothing_is_recorded(folder):
    w = plait.ones(2)
    w.requires_grad = True
    with plait.no_grad():
        plait.save(folder / "x.safetensors", {"w": w})
        assert plait.load(folder / "x.safetensors", "w").requires_grad
    with safetensors.safe_open(folder / "x.safetensors", "numpy") as file:
        assert file.metadata() == {"plait.requires_grad": '["w"]'}


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_nothing_is_unpickled_and_other_members_still_load(folder):
    objects = np.array([Trap(str(folder / "sprung"))])
    np.savez(folder / "x.npz", objects=objects, rows=np.zeros(1, "i4,f4"), x=np.eye(2))
    file = plait.TensorFile(folder / "x.npz")
    assert [entry.dtype for entry in file.entries] == [None, None, plait.float64]
    assert repr(file.entries[2]) == "Entry(name='x', dtype=float64, shape=(2, 2))"
    assert_same(file.load("x"), np.eye(2))
    for name, fault in [("objects", "pickled Python objects"), ("rows", "a structured array")]:
        with pytest.raises(ValueError, match=f"'{name}.npy' in .* holds {fault}"):
            file.load(name)
    with zipfile.ZipFile(folder / "x.pt", "w") as archive:
        archive.writestr("x/data.pkl", "")
    with pytest.raises(ValueError, match="PyTorch pickle"):
        plait.load(folder / "x.pt")
    assert not (folder / "sprung").exists()


def test_an_npz_with_more_members_than_16_bits_count(folder):
    stream = io.BytesIO()
    np.save(stream, np.int8(7))
    with zipfile.ZipFile(folder / "x.npz", "w") as archive:
        for i in range(66000):
            archive.writestr(f"{i}.npy", stream.getvalue())
    assert plait.load(folder / "x.npz", "65999") == 7


@pytest.mark.skipif("PLAIT_TEST_LARGE" not in os.environ, reason="it takes 9 GB and minutes")
@pytest.mark.parametrize("compress", [False, True])
def test_an_npz_over_4_gb_in_both_directions(tmp_path, compress):
    large = np.zeros(2**32 + 9, "u1")
    large[-1] = 7
    (np.savez_compressed if compress else np.savez)(tmp_path / "x.npz", a=large, b=np.arange(3))
    tensors = plait.load(tmp_path / "x.npz", device="cpu")
    assert tensors["a"].argmax() == 2**32 + 8
    plait.save(tmp_path / "x.npz", tensors, compress=compress)
    assert_same(plait.load(tmp_path / "x.npz", "b"), np.arange(3))
    with np.load(tmp_path / "x.npz") as archive:
        assert (archive["a"].argmax(), archive["b"].tolist()) == (2**32 + 8, [0, 1, 2])
    (tmp_path / "x.npz").unlink()


KEPT = Path(__file__).parents[1] / "data" / "0.1"


@pytest.mark.parametrize("path", sorted(KEPT.iterdir()), ids=lambda path: path.name)
def test_what_version_0_1_wrote_is_still_read(path):
    """These files are never written again: a later version adds a folder of its own."""
    weight = np.array([[1.5, -0.0, np.nan], [np.inf, 0.1, -2e-30]])
    found = plait.load(path, device="cpu")
    if path.stem == "one":
        assert_identical(found, weight)
        return
    assert set(found) == {"weight", "count", "mask", "wave"}
    assert found["weight"].requires_grad == (path.suffix != ".npz")
    assert_identical(found["weight"].detach(), weight.astype("f4"))
    assert_identical(found["count"], np.array(2**64 - 1, "u8"))
    assert_identical(found["mask"], np.array([True, False]))
    assert_identical(found["wave"], np.array([1 - 2j], "c8"))


@pytest.mark.parametrize("descr", [*"?bBhHiIlLqQefdFD", "<f", ">d", "=i", "float32"])
def test_an_npy_header_may_spell_its_dtype_as_c_does(tmp_path, descr):
    path, values = tmp_path / "x.npy", np.arange(3).astype(descr)
    with path.open("wb") as file:
        header = {"descr": descr, "fortran_order": False, "shape": (3,)}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(values.tobytes())
    x = plait.load(path, device="cpu")
    assert (x.dtype.name, x.tolist()) == (values.dtype.name, values.tolist())
