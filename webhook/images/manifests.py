"""Find an image's config and layers: by `index.json` in the OCI layout, or by `docker save`'s `manifest.json`."""

import hashlib
import re
from collections.abc import Iterator
from typing import Annotated, NamedTuple, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, RootModel, ValidationError

from webhook.images import ImageError
from webhook.probe.build.files import Files

JSON_LIMIT = 4 << 20  # as registries
LAYER_LIMIT = 500
MANIFEST_LIMIT = 500
ALGORITHMS = ("sha256", "sha512")  # of the digests that can be verified; the OCI spec lets any other pass
NOT_ITS_DIGEST = "is damaged (its content does not match its digest)"

# A blob of an OCI layout is named for its digest. So is the config of `docker save`, and that of crane and kaniko.
_NAMED_FOR_DIGEST = re.compile(r"/(?:blobs/)?(?:(sha256|sha512)[/:])?([0-9a-f]{64}|[0-9a-f]{128})(?:\.json)?")

_Item = TypeVar("_Item")
_Model = TypeVar("_Model", bound=BaseModel)
_List = Annotated[list[_Item], BeforeValidator(lambda value: value or [])]  # Go writes an empty list as null


class Settings(BaseModel):
    env: _List[str] = Field(default=[], alias="Env")
    entrypoint: _List[str] = Field(default=[], alias="Entrypoint")
    cmd: _List[str] = Field(default=[], alias="Cmd")
    workdir: str | None = Field(default=None, alias="WorkingDir")


class _RootFs(BaseModel):
    diff_ids: _List[str] = []


class _Config(BaseModel):
    rootfs: _RootFs | None = None
    os: str = "linux"
    architecture: str = ""
    config: Settings | None = None


class _Descriptor(BaseModel):
    digest: str = Field(pattern=r"^[a-z0-9]+:[0-9a-zA-Z=_-]+$")
    size: int | None = None
    media_type: str = Field(default="", alias="mediaType")
    annotations: dict[str, str] | None = None

    @property
    def path(self) -> str:
        return "/blobs/" + self.digest.replace(":", "/")

    @property
    def name(self) -> str:
        notes = self.annotations or {}
        return notes.get("io.containerd.image.name") or notes.get("org.opencontainers.image.ref.name", "")


class _IndexOrManifest(BaseModel):
    manifests: _List[_Descriptor] = []
    config: _Descriptor | None = None
    layers: _List[_Descriptor] = []

    @property
    def is_runnable(self) -> bool:
        """False for an attestation, a signature or another artifact, whose layers are not tar archives."""
        types = [layer.media_type for layer in self.layers if layer.media_type]
        return not types or any(re.search(r"\.(layer|rootfs)\..*tar", media_type) for media_type in types)


class _Saved(BaseModel):
    config: str = Field(alias="Config")
    tags: _List[str] = Field(default=[], alias="RepoTags")
    layers: _List[str] = Field(default=[], alias="Layers")


class Layer(NamedTuple):
    """A layer, with as much as the image says of it."""

    path: str  # in the layout
    size: int | None = None  # as it is stored
    digest: str = ""  # as it is stored
    diff_id: str = ""  # the digest once it is decompressed


class Manifest(NamedTuple):
    name: str
    platform: str  # as linux/amd64
    settings: Settings
    layers: list[Layer]  # lowest first


class _Listed(NamedTuple):
    name: str
    config: str
    layers: list[Layer]


def is_layout(files: Files) -> bool:
    """Whether these files are an image's parts. Otherwise they may be a root file system."""
    listed = files.is_file("/index.json") or files.is_file("/manifest.json")
    return listed and not any(files.is_folder(folder) for folder in ("/etc", "/usr", "/bin"))


def find_manifest(layout: Files, architecture: str) -> Manifest:
    """The layout's one Linux image. If it has several platforms, that for `architecture`."""
    found = {}  # by config, since an image is listed once for each of its tags
    for name, path, layers in list(_in_index(layout)) or _in_docker_manifest(layout):
        config = _read(layout, path, _Config)
        if config.os == "linux":
            platform = f"linux/{config.architecture}"
            found[path] = Manifest(name, platform, config.config or Settings(), _with_diff_ids(layers, config))
    if not found:
        raise ImageError("it holds no Linux image")
    chosen = [image for image in found.values() if image.platform == f"linux/{architecture}"] or list(found.values())
    if len(chosen) > 1:
        names = ", ".join(f"{image.name or 'untagged'} ({image.platform})" for image in chosen[:5])
        raise ImageError(f"it holds {len(chosen)} images, such as {names}; save only the one to check")
    if len(chosen[0].layers) > LAYER_LIMIT:
        raise ImageError(f"it has over {LAYER_LIMIT} layers")
    return chosen[0]


def _with_diff_ids(layers: list[Layer], config: _Config) -> list[Layer]:
    if not (config.rootfs and (diff_ids := config.rootfs.diff_ids)):
        return layers
    if len(diff_ids) != len(layers):
        raise ImageError(f"it is damaged (its config lists {len(diff_ids)} layers, and its manifest {len(layers)})")
    return [layer._replace(diff_id=diff_id) for layer, diff_id in zip(layers, diff_ids, strict=True)]


def _in_index(layout: Files) -> Iterator[_Listed]:
    waiting, seen = [("/index.json", "")], set()
    while waiting:
        path, name = waiting.pop()
        # An index may list every platform of an image, though only one was pulled and saved.
        if path in seen or not layout.is_file(path):
            continue
        seen.add(path)
        if len(seen) > MANIFEST_LIMIT:
            raise ImageError(f"it has over {MANIFEST_LIMIT} manifests")
        document = _read(layout, path, _IndexOrManifest)
        waiting += [(child.path, name or child.name) for child in document.manifests[::-1] if _is_json(child)]
        if document.config and document.is_runnable and layout.is_file(document.config.path):
            yield _Listed(
                name, document.config.path, [Layer(blob.path, blob.size, blob.digest) for blob in document.layers]
            )


def _is_json(descriptor: _Descriptor) -> bool:
    return not descriptor.media_type or descriptor.media_type.endswith("json")


def _in_docker_manifest(layout: Files) -> list[_Listed]:
    if not layout.is_file("/manifest.json"):
        return []
    saved = _read(layout, "/manifest.json", RootModel[list[_Saved]]).root
    if len(saved) > MANIFEST_LIMIT:
        raise ImageError(f"it has over {MANIFEST_LIMIT} manifests")
    return [
        _Listed(next(iter(image.tags), ""), f"/{image.config}", [Layer(f"/{layer}") for layer in image.layers])
        for image in saved
    ]


def _read(layout: Files, path: str, model: type[_Model]) -> _Model:
    if not layout.is_file(path):
        raise ImageError(f"{path[1:]} is missing")
    with layout.open(path) as file:
        text = file.read(JSON_LIMIT + 1)
    if len(text) > JSON_LIMIT:
        raise ImageError(f"{path[1:]} is larger than {JSON_LIMIT >> 20} MiB")
    named = _NAMED_FOR_DIGEST.fullmatch(path)
    if named and hashlib.new(named[1] or "sha256", text).hexdigest() != named[2]:
        raise ImageError(f"{path[1:]} {NOT_ITS_DIGEST}")
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise ImageError(f"{path[1:]} is damaged ({field + ': ' if field else ''}{first['msg']})") from error
