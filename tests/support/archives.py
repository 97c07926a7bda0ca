"""Image archives in the layouts that Docker, BuildKit and Podman write."""

import gzip
import hashlib
import io
import json
import tarfile
from pathlib import PurePath
from typing import NamedTuple

from webhook.images.streams import zstd

FOLDER = object()
LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar"


class HardLink(NamedTuple):
    target: str


def tar(files):
    """Content is as for `builds.write`, or FOLDER, or a HardLink."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            header, data = tarfile.TarInfo(name), b""
            if content is FOLDER:
                header.type = tarfile.DIRTYPE
            elif isinstance(content, HardLink):
                header.type, header.linkname = tarfile.LNKTYPE, content.target
            elif isinstance(content, PurePath):
                header.type, header.linkname = tarfile.SYMTYPE, str(content)
            else:
                data = content.encode() if isinstance(content, str) else content
            header.size, header.mode = len(data), 0o755
            archive.addfile(header, io.BytesIO(data))
    return buffer.getvalue()


def old_docker(*layers, **settings):
    """The files of `docker save` before Docker 25, where a repeated layer is a link to its first copy."""
    names = [f"{number:064x}/layer.tar" for number in range(len(layers))]
    files = {}
    for name, layer in reversed(list(zip(names, layers, strict=True))):
        first = names[layers.index(layer)]
        files[name] = layer if name == first else PurePath("..", first)
    diff_ids = [f"sha256:{hashlib.sha256(_unpacked(layer)).hexdigest()}" for layer in layers]
    config = _config("amd64", settings, rootfs={"type": "layers", "diff_ids": diff_ids})
    name = f"{hashlib.sha256(config).hexdigest()}.json"
    return files | {
        name: config,
        "manifest.json": json.dumps([{"Config": name, "RepoTags": ["train:1"], "Layers": names}]),
    }


def oci(*layers, **settings):
    layout = Layout()
    return layout.files(layout.image(*layers, **settings))


def new_docker(*layers, **settings):
    """Since Docker 25: an OCI layout, with manifest.json as well."""
    config, *paths = (_path(blob) for blob in (_config("amd64", settings), *layers))
    return oci(*layers, **settings) | {"manifest.json": json.dumps([{"Config": config, "Layers": paths}])}


class Layout:
    """An OCI layout in the making. Its methods return descriptors."""

    def __init__(self):
        self.blobs = {}

    def image(self, *layers, architecture="amd64", layer_type=LAYER_TYPE, **settings):
        config = self._blob(_config(architecture, settings), "application/vnd.oci.image.config.v1+json")
        manifest = {"schemaVersion": 2, "config": config, "layers": [self._blob(it, layer_type) for it in layers]}
        return self._blob(json.dumps(manifest).encode(), "application/vnd.oci.image.manifest.v1+json")

    def attestation(self):
        return self.image(b'{"predicate": {}}', architecture="unknown", layer_type="application/vnd.in-toto+json")

    def index(self, *manifests):
        return self._blob(json.dumps({"manifests": manifests}).encode(), "application/vnd.oci.image.index.v1+json")

    def files(self, *manifests):
        named = [it | {"annotations": {"io.containerd.image.name": f"train:{n}"}} for n, it in enumerate(manifests, 1)]
        index = {"index.json": json.dumps({"manifests": named}), "oci-layout": '{"imageLayoutVersion": "1.0.0"}'}
        return dict(sorted(self.blobs.items())) | index

    def _blob(self, content, media_type):
        self.blobs[_path(content)] = content
        return {"mediaType": media_type, "digest": _path(content)[6:].replace("/", ":"), "size": len(content)}


def _path(content):
    return f"blobs/sha256/{hashlib.sha256(content).hexdigest()}"


def _unpacked(layer):
    decompress = {b"\x1f\x8b": gzip.decompress, b"\x28\xb5": zstd.decompress}.get(layer[:2], bytes)
    return decompress(layer)


def _config(architecture, settings, **more):
    system = "unknown" if architecture == "unknown" else "linux"
    return json.dumps({"os": system, "architecture": architecture, "config": {"Cmd": None} | settings, **more}).encode()
