"""plait.numpy reads and writes files as NumPy does."""

import gzip
import io
import itertools
import pickle

import numpy
import pytest
from beside_numpy import DTYPES, agree, assert_alike, drawn

import plait.numpy as np


@pytest.fixture(autouse=True)
def _in_a_folder(device, tmp_path, monkeypatch):
    if device.backend == "webgpu":
        pytest.skip("WebGPU has no 64-bit dtypes")
    monkeypatch.chdir(tmp_path)


def test_each_library_loads_what_the_other_saves():
    cases = [(dtype, (2, 3), "C") for dtype in DTYPES] + [(int, (), "C"), (float, (2, 3), "F")]
    for (dtype, shape, order), (writer, reader) in itertools.product(
        cases, [(np, numpy), (numpy, np)]
    ):
        x, stream = drawn(shape, dtype).copy(order), io.BytesIO()
        for file in "x", stream:
            writer.save(file, writer.array(x, order=order))
        stream.seek(0)
        for loaded in reader.load("x.npy"), reader.load(stream):
            assert isinstance(loaded, reader.ndarray) and loaded.strides == x.strides
            numpy.testing.assert_array_equal(numpy.asarray(loaded), x, strict=True)


@pytest.mark.parametrize("name", ["savez", "savez_compressed"])
@pytest.mark.parametrize("keys", ["ab", "za", ""])
@pytest.mark.parametrize("is_open", [False, True])
def test_an_archive_keeps_its_names_in_order(name, keys, is_open):
    def through(np, x):
        stream = io.BytesIO()
        unnamed = [] if keys else [x.T, [1, 2]]
        getattr(np, name)(stream if is_open else "x", *unnamed, **dict.fromkeys(keys, x))
        stream.seek(0)
        with np.load(stream if is_open else "x.npz") as archive:
            return archive.files, [(each, each.strides) for each in archive.values()]

    agree(through, drawn((2, 3)))


def test_several_arrays_follow_one_another_in_a_file(tmp_path):
    with open("x.npy", "w+b") as file:
        np.save(file, np.arange(2))
        np.save(file, [0.5])
        file.seek(0)
        assert [np.load(file).tolist() for _ in range(2)] == [[0, 1], [0.5]]
        with pytest.raises(EOFError):
            np.load(file)
    assert np.load(tmp_path / "x.npy").tolist() == [0, 1]


def test_a_mapped_file_takes_writes_or_refuses_them(device):
    np.save("x", np.zeros(2))
    with pytest.raises(ValueError, match="read-only"):
        np.load("x.npy", "r" if device.backend == "cpu" else "r+")[0] = 1
    if device.backend == "cpu":
        np.load("x.npy", "c")[0] = np.load("x.npy", "r+")[1] = 1
        assert numpy.load("x.npy").tolist() == [0, 1]


def test_nothing_is_unpickled_and_other_arrays_still_load(tmp_path):
    objects = numpy.array([{}])
    numpy.save("x", objects)
    numpy.savez("x", objects=objects, words=["a"], numbers=[1])
    (tmp_path / "x.pkl").write_bytes(pickle.dumps([1]))
    with np.load("x.npz", allow_pickle=True) as archive:
        assert archive["numbers"].tolist() == [1]
        for attempt in "x.npy", "x.pkl", "objects":
            with pytest.raises(ValueError, match="never loaded"):
                archive[attempt] if attempt in archive else np.load(attempt, allow_pickle=True)
        with pytest.raises(TypeError, match="no arrays of strings"):
            archive["words"]
        with pytest.raises(KeyError):
            archive["absent"]


def test_a_failed_save_leaves_the_old_file(tmp_path):
    old = tmp_path / "x.npz"
    old.write_text("old")
    old.chmod(0o640)
    (tmp_path / "link").symlink_to(old)
    with pytest.raises(ValueError, match="NaN"):
        np.savetxt("link", np.array([1, np.nan]), "%d")
    with pytest.raises(TypeError, match="no arrays of objects"):
        np.savez(old, [1], {})
    with pytest.raises(FileNotFoundError, match=r"'absent/x\.txt'"):
        np.savetxt("absent/x.txt", [1])
    assert old.read_text() == "old"
    np.savetxt("link", [1], "%d")
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("1\n", 0o640)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "x.npz"]


def test_text_and_bytes_are_written_as_numpys(tmp_path):
    def through(np, x):
        stream = io.StringIO()
        np.savetxt(stream, x, "%.2f", ";", "\r\n", "head", "foot", "% ")
        np.savetxt("x.gz", x)
        x.tofile(tmp_path / "x.bin")
        unpacked = gzip.decompress((tmp_path / "x.gz").read_bytes())
        return (
            stream.getvalue(),
            unpacked,
            np.loadtxt("x.gz"),
            np.fromfile("x.bin", "i4", 3, offset=4),
        )

    agree(through, drawn((2, 3)), ulps=0)


TABLES = [
    "1,2.5\n-0,4e-3\n",
    "1,2\r\n3,4",
    "1,2\r3,4\r",
    "1,234\n5,678\n",
    "7\n",
    "1\n2\n",
    "# x,y\n1,2\n3,4 # z\n",
    "# x,y\n1,2\n3,4\n",
    "x,y\n1,2\n3,4\n",
    "e,e\n1,2\n",
    "1,2\n\n3,4\n4,6\n",
    "1,\n3,4\n",
    "1,2,\n3,4,\n",
    "1,2\n3\n",
    "1,-\n1e999,nan\n",
    "",
]


@pytest.mark.parametrize("delimiter", [",", None, ";", "\t"])
def test_a_table_is_read_or_refused_as_by_numpy(delimiter, tmp_path):
    for table, options in itertools.product(TABLES, [{}, {"skiprows": 1, "ndmin": 2, "unpack": 1}]):
        (tmp_path / "x.txt").write_bytes(table.replace(",", delimiter or " ").encode())
        agree(lambda np, more: np.loadtxt("x.txt", delimiter=delimiter, **more), options, ulps=0)


def test_the_options_of_tables_are_numpys():
    lines = ["a,b,c", '1,"2",3', "%", "4,,6", "7,8,9"]
    given = {"usecols": (2, 0), "max_rows": 2, "converters": {0: len}, "quotechar": '"'}
    agree(lambda np: np.loadtxt(lines, "i2", "%", ",", skiprows=1, **given))
    agree(lambda np: np.loadtxt(["1 2"], "i4,f4", unpack=True, ndmin=1))
    agree(lambda np: np.genfromtxt(lines, float, "%", ",", 1))
    agree(lambda np: np.genfromtxt(lines[3:], None, delimiter=",", filling_values=-1))
    with pytest.raises(TypeError, match="skip the header"):
        np.genfromtxt(lines, comments="%", delimiter=",", names=True)
    with pytest.raises(TypeError, match="masked"):
        np.genfromtxt(lines[3:], delimiter=",", usemask=True)


@pytest.mark.parametrize("read", [np.loadtxt, np.genfromtxt])
def test_a_byte_order_mark_is_passed_over_or_named(read, tmp_path):
    for text in "1,2\r\n3,4\r\n", "1, 2\r\n3, 4\r\n":
        (tmp_path / "x.csv").write_bytes(text.encode("utf-8-sig"))
        assert_alike(read("x.csv", delimiter=","), numpy.array([[1.0, 2], [3, 4]]))
    (tmp_path / "x.csv").write_bytes("1,2".encode("utf-16"))
    with pytest.raises(ValueError, match="encoding='utf-16'"):
        read("x.csv", delimiter=",")
    assert read("x.csv", delimiter=",", encoding="utf-16").tolist() == [1, 2]
