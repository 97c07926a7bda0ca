"""Write manifests back with new values. The result is parsed again, and refused unless it has exactly those values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from webhook.workloads.read.documents import Document, read_documents
from webhook.workloads.read.source import InputError
from webhook.workloads.read.syntax import is_json
from webhook.workloads.write.layout import Layout
from webhook.workloads.write.spelling import Style
from webhook.workloads.write.splicing import canonical, splice


class Rewritten(NamedTuple):
    name: str
    before: str
    after: str
    values: Sequence[Any]


def rewrite(documents: Sequence[Document], values: Sequence[Any]) -> Rewritten:
    """A file's text with its documents changed to `values`. Needs at least one document. Raises InputError."""
    source = documents[0].source
    layout, parts, done = Layout(source), [], 0
    for document, value in zip(documents, values, strict=True):
        if canonical(value) != canonical(document.value):
            parts += [source.text[done : document.root.start_mark.index], splice(document, value, layout)]
            done = layout.end_of(document.root)
    text = "".join(parts) + source.text[done:]
    return Rewritten(source.name, source.text, _verified(text, values, source.name) if parts else text, values)


def stream_parts(files: Sequence[Rewritten]) -> list[str]:
    """Each file's text, in a form that can be joined with the others into one stream for kubectl."""
    if len(files) == 1 or all(is_json(file.after) for file in files):
        return [file.after for file in files]
    return [_verified(_as_yaml(file), file.values, file.name) for file in files]


def _as_yaml(file: Rewritten) -> str:
    if is_json(file.after):  # not all JSON is YAML, and kubectl cannot read a stream that mixes the two
        return "".join(f"---\n{Style().block(value)}\n" for value in file.values)
    return file.after if file.after.startswith(("---\n", "---\r")) else "---\n" + file.after


def _verified(text: str, values: Sequence[Any], name: str) -> str:
    try:
        documents = read_documents(text.encode(), name, limited=False)
        if canonical([document.value for document in documents]) == canonical(values):
            return text
        why = "its meaning would change; write its pods in plainer YAML"
    except InputError as error:
        why = f"the result would be unreadable ({error.cause})"
    raise InputError(name, None, f"cannot be rewritten: {why}")
