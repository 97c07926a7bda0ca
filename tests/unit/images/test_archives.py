import bz2
import gzip
import hashlib
import io
import json
import lzma
import os
import random
import struct
import subprocess
import sys
import tarfile
import tracemalloc
from pathlib import Path

import pytest

from tests.support import builds
from tests.support.archives import FOLDER, HardLink, Layout, new_docker, oci, old_docker, tar
from webhook.images import ImageError, contents, image, layers
from webhook.images.image import open_image
from webhook.images.streams import zstd
from webhook.probe.build.check import check
from webhook.probe.build.interpreter import Process
from webhook.probe.build.target import Target

COMPRESSIONS = {"plain": bytes, "gzip": lambda data: gzip.compress(data, 1), "zstd": zstd.compress}
NOISE = random.Random(0).randbytes(5 << 20)  # does not compress, and is larger than any manifest


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "image.tar").write_bytes(tar(content) if isinstance(content, dict) else content)
        return tmp_path / "image.tar"

    return save


def everything(files, folder=""):
    """Each file's text, by path."""
    found = {}
    for name in files.names(folder or "/"):
        path = f"{folder}/{name}"
        found |= everything(files, path) if files.is_folder(path) else {path[1:]: files.text(path)}
    return found


@pytest.mark.parametrize("outer", [*COMPRESSIONS, "folder"])
@pytest.mark.parametrize("inner", COMPRESSIONS)
@pytest.mark.parametrize("layout", [old_docker, new_docker, oci])
def test_every_layout_gives_the_same_files_and_settings(tmp_path, saved, layout, inner, outer):
    one, two = (COMPRESSIONS[inner](tar(it)) for it in ({"a/x": "1", "a/y": "1"}, {"./a/x": "2", "/bin/é": "2"}))
    settings = {"Env": ["A=b=c"], "Entrypoint": ["tini", "--"], "Cmd": ["python"], "WorkingDir": "/app"}
    parts = layout(one, two, one, **settings)
    if outer == "folder":
        path = builds.write(tmp_path, {k: Path(v) if hasattr(v, "parts") else v for k, v in parts.items()})
    else:
        path = saved(COMPRESSIONS[outer](tar(parts)))
    with open_image(path) as opened:
        assert everything(opened.files) == {"a/x": "1", "a/y": "1", "bin/é": "2"}
        assert opened.settings.model_dump(by_alias=True) == settings
        assert opened.description == "image train:1, linux/amd64"


@pytest.mark.parametrize(
    ("below", "above", "expected"),
    [
        ({"a/x": "1", "a/y": "1"}, {"a/.wh.x": ""}, {"a/y": "1"}),
        ({"a/b/x": "1", "y": "1"}, {".wh.a": ""}, {"y": "1"}),
        ({"a/x": "1"}, {"a": FOLDER, "a/y": "2"}, {"a/x": "1", "a/y": "2"}),
        ({"a/b/x": "1", "y": "1"}, {"a/b/z": "2", "a/.wh..wh..opq": ""}, {"a/b/z": "2", "y": "1"}),
        ({"a/x": "1"}, {"a/y": "2", ".wh.a": ""}, {"a/y": "2"}),
        ({"x": "1"}, {"a/.wh.x": "", ".wh.y": "", ".wh..": "", ".wh.": ""}, {"x": "1"}),
        ({"a/x": "1"}, {"a": "2"}, {"a": "2"}),
        ({"a": "1"}, {"a/x": "2"}, {"a/x": "2"}),
        ({"x": "1", "y": HardLink("./x")}, {"x": "2"}, {"x": "2", "y": "1"}),
        ({"x": "1", "y": HardLink("x")}, {".wh.x": ""}, {"y": "1"}),
        ({"x": "1"}, {"y": HardLink("x")}, {"x": "1", "y": "1"}),
        ({"u/b": FOLDER, "b": Path("u/b")}, {"b/x": "2"}, {"b/x": "2", "u/b/x": "2"}),
        ({"u/x": "1", "b": Path("/u")}, {"b": FOLDER, "b/y": "2"}, {"b/y": "2", "u/x": "1"}),
        ({"u/x": "1", "b": Path("u")}, {"b": FOLDER, "b/.wh..wh..opq": ""}, {"u/x": "1"}),
    ],
)
def test_a_layer_changes_those_below_it(saved, below, above, expected):
    with open_image(saved(oci(tar(below), tar(above)))) as opened:
        assert everything(opened.files) == expected


@pytest.mark.parametrize("compression", [bytes, gzip.compress, lzma.compress, bz2.compress])
def test_a_root_file_system_as_gnu_tar_packs_it(tmp_path, saved, compression):
    long = f"usr/{'n' * 200}/file"
    root = builds.write(tmp_path / "root", {long: "1", "usr/link": Path("/" + long), "manifest.json": "an app's own"})
    (root / "usr/hard").hardlink_to(root / long)
    with open_image(saved(compression(subprocess.check_output(["tar", "-cf-", "-C", root, "."])))) as opened:
        assert everything(opened.files) == {
            long: "1",
            "usr/link": "1",
            "usr/hard": "1",
            "manifest.json": "an app's own",
        }


def test_no_name_or_link_leads_out_of_the_image(tmp_path, saved):
    secret = builds.write(tmp_path, {"secret": "the host's"}) / "secret"
    layer = {
        "soft": secret,
        "hard": HardLink(str(secret)),
        "up": Path("../" * 20 + str(tmp_path)),
        "loop": Path("loop"),
        "loop/x": "1",
        f"../../..{tmp_path}/written": "the image's",
    }
    with open_image(saved(oci(gzip.compress(tar(layer))))) as opened:
        for path in "/soft", "/hard", "/up/secret":
            with pytest.raises(OSError, match=r"no such regular file|hard link to nothing"):
                opened.files.text(path)
        assert opened.files.text("/up/written") == "the image's"
    assert sorted(it.name for it in tmp_path.iterdir()) == ["image.tar", "secret"]


@pytest.mark.parametrize("layer", ["../outside.tar", "link.tar"])
def test_no_layer_is_read_from_outside_a_layout_folder(tmp_path, layer):
    builds.write(tmp_path, {"outside.tar": tar({"x": "1"})})
    manifest = json.dumps([{"Config": "c.json", "Layers": [layer]}])
    parts = {"manifest.json": manifest, "c.json": "{}", "link.tar": tmp_path / "outside.tar"}
    assert refusal(builds.write(tmp_path / "layout", parts)) == f"layer {layer}: it is missing"


@pytest.mark.parametrize("architecture", ["amd64", "arm64"])
def test_the_platform_is_picked_from_a_nested_index(saved, architecture):
    layout = Layout()
    images = [layout.image(tar({"for": it}), architecture=it) for it in ("arm64", "amd64")]
    with open_image(saved(layout.files(layout.index(layout.attestation(), *images))), architecture) as opened:
        assert everything(opened.files) == {"for": architecture}


def test_the_only_saved_platform_is_taken_though_it_has_two_tags_and_a_signature(saved):
    layout = Layout()
    index = layout.index(Layout().image(tar({})), layout.image(tar({"for": "arm64"}), architecture="arm64"))
    signature = layout.image(b"{}", layer_type="application/vnd.dev.cosign.simplesigning.v1+json")
    with open_image(saved(layout.files(index, index, signature)), "amd64") as opened:
        assert opened.description == "image train:1, linux/arm64"


def refusal(path):
    with pytest.raises(ImageError) as raised, open_image(path):
        pass
    return str(raised.value)


def changed(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x55]) + data[offset + 1 :]


def two_images():
    layout = Layout()
    return layout.files(layout.image(Cmd=["a"]), layout.image(Cmd=["b"]))


def with_header(**fields):
    header = tarfile.TarInfo("x")
    for name, value in fields.items():
        setattr(header, name, value)
    return header.tobuf(tarfile.GNU_FORMAT) + bytes(1024)


def with_sparse_map(pieces):
    header = tarfile.TarInfo("x")
    header.size, header.pax_headers = 1, {"GNU.sparse.map": pieces, "GNU.sparse.size": "99999"}
    return header.tobuf(tarfile.PAX_FORMAT) + bytes(2048)


def zstd_frame(data, window_log):
    """One raw block, in a frame that states a window and no size, as a compressor's does when it reads a pipe."""
    return (
        struct.pack("<IBB", 0xFD2FB528, 0, (window_log - 10) << 3) + (len(data) << 3 | 1).to_bytes(3, "little") + data
    )


def skippable(size, variant=0):
    return struct.pack("<II", 0x184D2A50 + variant, size) + bytes(size)


def replaced(parts, old, new):
    return {name: new if content == old else content for name, content in parts.items()}


def unverifiable(layer):
    return {
        "manifest.json": json.dumps([{"Config": "c.json", "Layers": ["layer.tar"]}]),
        "c.json": "{}",
        "layer.tar": layer,
    }


def without_last_layer(parts):
    (saved_image,) = json.loads(parts["manifest.json"])
    return parts | {"manifest.json": json.dumps([saved_image | {"Layers": saved_image["Layers"][:-1]}])}


LAYER = tar({"x": "1" * 2000, "y": "2"})
FILES = {"usr/a": "1", "usr/b": "2", "usr/c": "3"}
ROOT = tar(FILES)
DAMAGED = {
    "empty": (b"", "it is empty"),
    "text": (b"FROM scratch\n" * 99, "not a tar archive"),
    "another tar": ({"notes.txt": "1"}, "not an image"),
    "cut in a file": (tar(oci(LAYER))[:5000], "tar archive"),
    "cut gzip": (gzip.compress(tar(oci(LAYER)))[:-20], "it is damaged"),
    "layer cut in a file": (oci(LAYER[:1000]), "layer blobs/.*tar archive"),
    "layer cut in a header": (oci(LAYER[:2600]), "layer blobs/.*cut short"),
    "bad header": (oci(changed(LAYER, 2570)), "layer blobs/.*header is invalid"),
    "bad checksum": (oci(changed(gzip.compress(LAYER), -6)), "layer blobs/.*CRC check failed"),
    "cut zstd": (oci(zstd.compress(LAYER)[:-4]), "layer blobs/.*damaged"),
    "large bad layer in gzip": (gzip.compress(tar(oci(NOISE)), 1), "layer blobs/.*not a tar archive"),
    "no layer": ({k: v for k, v in oci(LAYER).items() if v != LAYER}, "layer blobs/.*it is missing"),
    "no config": ({k: v for k, v in old_docker().items() if k == "manifest.json"}, "[0-9a-f]{64}.json is missing"),
    "no image": ({"index.json": '{"manifests": null}'}, "no Linux image"),
    "two images": (two_images(), r"2 images, such as train:1 \(linux/amd64\), train:2"),
    "bad json": ({"index.json": "{"}, "index.json is damaged"),
    "deep json": ({"manifest.json": "[" * 100_000}, "manifest.json is damaged"),
    "large json": ({"index.json": " " * (5 << 20)}, "larger than 4 MiB"),
    "wrong type": (oci(Env="A=b"), r"damaged \(config.Env"),
    "path as digest": ({"index.json": '{"manifests": [{"digest": "sha256:../../x"}]}'}, "manifests.0.digest"),
    "many layers": (old_docker(*[LAYER] * 501), "over 500 layers"),
    "long name": (oci(tar({"x" * 5000: ""})), "name of over 4,096"),
    "huge header": (oci(with_header(type=tarfile.XHDTYPE, size=1 << 33) + NOISE), "over 512 KiB of headers"),
    "endless headers": (oci(with_header(type=tarfile.GNUTYPE_LONGNAME)[:512] * 5000), "layer blobs/"),
    "negative size": (oci(LAYER[:2560] + with_header(size=-512)), "layer blobs/"),
    "huge sparse map": (oci(with_sparse_map("0,99999")), "map does not fit"),
    "negative sparse map": (oci(with_sparse_map("-5,1")), "map does not fit"),
    "huge window": (zstd_frame(LAYER, window_log=32), "its zstd window is over 2 GiB"),
    "huge window in a layer": (oci(zstd_frame(LAYER, window_log=40)), "layer blobs/.*window is over 2 GiB"),
    "emptied layer": (replaced(oci(LAYER), LAYER, b""), "layer blobs/.*has 0 bytes, and its manifest says 10,240"),
    "emptied docker layer": (replaced(old_docker(LAYER), LAYER, b""), "layer 0+/layer.tar: .*not match its digest"),
    "emptied layer with no digest": (unverifiable(b""), "layer layer.tar: it is empty"),
    "cut layer with no digest": (unverifiable(LAYER[:2560]), "layer layer.tar: it is cut short"),
    "another layer": (replaced(oci(LAYER), LAYER, tar({"x": "other"})), "layer blobs/.*not match its digest"),
    "layer dropped": (without_last_layer(old_docker(LAYER, tar({}))), "config lists 2 layers, and its manifest 1"),
    "zeroed header": (ROOT[:1024] + bytes(512) + ROOT[1536:], "data follows the end marker"),
    "two archives": (ROOT + ROOT, "data follows the end marker"),
    "cut between gzip members": (gzip.compress(ROOT[:1024]), "cut short"),
    "cut between zstd frames": (skippable(4) + zstd.compress(ROOT[:1024]) + skippable(4), "cut short"),
    "only a skippable frame": (skippable(4), "it is empty"),
    "huge file": (oci(gzip.compress(with_header(size=1 << 60))), "over 256 GiB"),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_bad_input_is_refused_with_its_cause(saved, case):
    content, cause = DAMAGED[case]
    with pytest.raises(ImageError, match=cause), open_image(saved(content)):
        pass


def read_or_refused(path):
    try:
        with open_image(path) as opened:
            return everything(opened.files), opened.settings.cmd
    except ImageError:
        return None


@pytest.mark.parametrize("compression", COMPRESSIONS)
@pytest.mark.parametrize("whole", [ROOT, tar(new_docker(ROOT)), tar(old_docker(ROOT))], ids=["root", "new", "old"])
def test_no_cut_loses_a_file_unnoticed(saved, whole, compression):
    """As when `docker save | gzip` runs out of space, or its first command dies."""
    marker = -(-len(whole.rstrip(b"\0")) // 512) * 512
    for size in range(0, marker + 512, 256):
        assert read_or_refused(saved(COMPRESSIONS[compression](whole[:size]))) is None, size
    assert read_or_refused(saved(COMPRESSIONS[compression](whole))) == (FILES, [])


@pytest.mark.parametrize("outer", ["plain", "gzip"])
@pytest.mark.parametrize("layout", [old_docker, new_docker, oci])
def test_no_changed_byte_of_a_layer_or_a_config_goes_unnoticed(saved, layout, outer):
    parts = layout(ROOT, Cmd=["python"])
    (config,) = (it for it in parts.values() if isinstance(it, bytes) and b'"Cmd"' in it)
    damaged = [(ROOT, changed(ROOT, offset)) for offset in (512, 600, 2560, len(ROOT) - 1)]
    damaged += [(ROOT, ROOT[:1024]), (ROOT, ROOT + bytes(512)), (config, config.replace(b"python", b"pithon"))]
    for old, new in damaged:
        assert "is damaged" in refusal(saved(COMPRESSIONS[outer](tar(replaced(parts, old, new)))))


def test_a_large_layer_is_verified_while_a_compressed_archive_goes_by(saved):
    layer = tar({"model": NOISE})
    parts = replaced(oci(layer), layer, changed(layer, len(NOISE) // 2))
    assert "does not match its digest" in refusal(saved(zstd.compress(tar(parts))))


def test_a_sha512_digest_is_verified(saved):
    def image_with(layer):
        digest, layout = hashlib.sha512(ROOT).hexdigest(), Layout()
        manifest = json.loads(layout.blobs["blobs/" + layout.image()["digest"].replace(":", "/")])
        manifest["layers"] = [{"digest": f"sha512:{digest}", "size": len(ROOT)}]
        return saved(layout.blobs | {"index.json": json.dumps(manifest), f"blobs/sha512/{digest}": layer})

    assert read_or_refused(image_with(ROOT)) == (FILES, [])
    assert "does not match its digest" in refusal(image_with(changed(ROOT, 512)))


@pytest.mark.parametrize("layout", [old_docker, oci])
@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_layer_that_its_builder_left_empty_or_unterminated_is_read(saved, layout, compression):
    as_built = (COMPRESSIONS[compression](it) for it in (b"", ROOT[:3072], bytes(1024)))
    assert read_or_refused(saved(layout(*as_built))) == (FILES, [])


STREAMS = {
    "pzstd": lambda data: b"".join(skippable(4) + zstd.compress(it) for it in (data[:700], data[700:])),
    "zstd with skippable frames": lambda data: skippable(300_000, 15) + zstd.compress(data) + skippable(40),
    "zstd with an empty frame": lambda data: zstd.compress(b"") + zstd.compress(data),
    "zstd --long=31": lambda data: zstd_frame(data, window_log=31),
    "gzip in members": lambda data: b"".join(map(gzip.compress, (b"", data[:700], data[700:], b""))),
    "gzip with padding": lambda data: gzip.compress(data) + bytes(512),
}


@pytest.mark.parametrize("stream", STREAMS)
def test_any_valid_stream_is_read_as_an_archive_and_as_a_layer(saved, stream):
    compress = STREAMS[stream]
    for content in compress(ROOT), oci(compress(ROOT)), compress(tar(oci(compress(ROOT)))):
        assert read_or_refused(saved(content)) == (FILES, [])


def test_only_one_layer_holds_a_long_window_at_a_time(saved):
    options = {zstd.CompressionParameter.window_log: 31, zstd.CompressionParameter.compression_level: 1}
    filled = [zstd.compress(tar({f"file-{number}": bytes(32 << 20)}), options=options) for number in range(6)]
    script = """
import sys, pathlib; from webhook.images.image import open_image
peak = lambda: int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
before = peak()
with open_image(pathlib.Path(sys.argv[1])) as opened:
    assert [opened.files.text(f"/file-{number}", 1) for number in range(6)] == ["\\0"] * 6
print((peak() - before) >> 10)
"""
    grown_mib = int(subprocess.check_output([sys.executable, "-c", script, saved(oci(*filled))]))
    assert 32 <= grown_mib < 96


@pytest.mark.parametrize("compression", ["plain", "gzip"])
@pytest.mark.parametrize("form", ["--format=gnu", *(f"--sparse-version={it}" for it in ("0.0", "0.1", "1.0"))])
def test_sparse_files_are_read_and_their_holes_count_for_nothing(tmp_path, saved, form, compression):
    root = builds.write(tmp_path / "root", {"usr/lastlog": "", "usr/library": "start", "usr/z": "after"})
    os.truncate(root / "usr/lastlog", 300 << 30)
    with (root / "usr/library").open("r+b") as file:
        for offset in range(1, 9):
            file.seek(offset << 17)
            file.write(b"piece")
    flags = ["--sparse", "--sort=name", *([] if form.endswith("gnu") else ["--format=posix"]), form]
    packed = subprocess.check_output(["tar", "-cf-", *flags, "-C", root, "."])
    assert len(packed) < 1 << 17
    with open_image(saved(COMPRESSIONS[compression](packed))) as opened, opened.files.open("/usr/library") as file:
        assert file.read() == (root / "usr/library").read_bytes()
        assert opened.files.text("/usr/z") == "after"


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "cannot be read from a pipe" in refusal(tmp_path / "pipe")


@pytest.mark.parametrize("layer", [dict.fromkeys(map(str, range(60)), ""), {"a/" * 60 + "x": ""}])
def test_too_many_entries_are_refused(saved, monkeypatch, layer):
    for module in image, layers:
        monkeypatch.setattr(module, "ENTRY_LIMIT", 50)
    assert "files and folders" in refusal(saved(oci(tar(layer))))


def test_random_damage_is_read_or_refused_and_never_crashes(saved):
    chance, refused = random.Random(1), 0
    for layer in LAYER, gzip.compress(LAYER, mtime=0), zstd.compress(LAYER):
        whole = tar(new_docker(layer))
        places = [offset for offset, byte in enumerate(whole) if byte not in b"\x001"]
        for offset in chance.sample(places, 100):
            try:
                with open_image(saved(changed(whole, offset))) as opened:
                    everything(opened.files)
            except ImageError:
                refused += 1
    assert refused > 100


class Counted(io.FileIO):
    bytes_read = 0

    def read(self, size=-1):
        data = super().read(size)
        Counted.bytes_read += len(data)
        return data


@pytest.mark.parametrize(
    ("inner", "outer", "most_passes"),
    [
        ("plain", "plain", 1.1),
        ("gzip", "plain", 1.1),
        ("zstd", "plain", 1.1),
        ("plain", "gzip", 1.1),
        ("gzip", "zstd", 1.1),
    ],
)
def test_a_whole_check_takes_one_pass_at_most(saved, monkeypatch, inner, outer, most_passes):
    site = builds.SITE
    packages = builds.torch("12.4", "sm_80") | {
        f"{site}/distutils-precedence.pth": "import os",
        f"{site}/vllm/__init__.py": "",
        f"{site}/vllm/_version.py": "__version__ = version = '0.11.2'",
        f"{site}/vllm/_C.abi3.so": builds.library("sm_80"),
    }
    parts = [COMPRESSIONS[inner](tar({"model": NOISE} | files)) for files in (builds.python_image(), packages)]
    path = saved(COMPRESSIONS[outer](tar(oci(*parts))))
    monkeypatch.setattr(Counted, "bytes_read", 0)
    with monkeypatch.context() as patched:
        patched.setattr(Path, "open", lambda self, _: Counted(self))
        with open_image(path) as opened:
            results = check(opened.files, Process(["vllm", "serve"], {}), Target((90,)))
    assert [it.cause.code for it in results] == ["build-no-kernels"] * 2
    assert 0 < Counted.bytes_read < most_passes * path.stat().st_size


@pytest.mark.parametrize("name", ["usr/bin/read-ahead-in-part", "not-read-ahead"])
def test_any_file_of_a_compressed_layer_can_be_read_in_any_order(saved, name):
    path = saved(zstd.compress(tar(oci(zstd.compress(tar({name: NOISE}))))))
    with open_image(path) as opened, opened.files.open(f"/{name}") as file:
        for offset in 0, len(NOISE) - 5, 131_000, 7, len(NOISE) + 1:
            file.seek(offset)
            assert file.read(999) == NOISE[offset : offset + 999]


def test_a_large_library_is_not_held_in_memory(saved):
    path = saved(oci(zstd.compress(tar({"lib/libtorch_cuda.so": bytes(64 << 20)}))))
    tracemalloc.start()
    try:
        with open_image(path) as opened:
            assert opened.files.text("/lib/libtorch_cuda.so", 3) == "\0\0\0"
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


def test_the_temporary_file_has_a_limit(saved, monkeypatch):
    monkeypatch.setattr(contents, "SPOOL_LIMIT", 100)
    with open_image(saved(oci(gzip.compress(LAYER)))) as opened, pytest.raises(ImageError, match="come to over"):
        opened.files.text("/x")
